//go:build unix

package integration

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/klinktest"
)

const (
	servedWord   = "served"
	failureDelay = 100 * time.Millisecond
	// replyTimeout is below our server's set-up timeout, so that a close at that timeout is not taken for a refusal.
	replyTimeout      = 9 * time.Second
	concurrentScripts = 12
)

// listenerKind is a kind of listener that both Kafka and our server have.
type listenerKind int

const (
	usual   listenerKind = iota // sessions end only with their credential
	brief                       // they last for briefSession
	guarded                     // ours lacks AllowCleartext, which Kafka does not know
)

// party is a server, and alice's password there.
type party struct{ addr, password string }

func TestOurServerAnswersEachLoginScriptAsKafkaDoes(t *testing.T) {
	b := setUp(t)
	theirs := map[listenerKind]string{usual: scriptListener, brief: briefListener, guarded: scriptListener}
	delaying, stalling := ourServers(t, failureDelay), ourServers(t, time.Hour)

	var running sync.WaitGroup
	defer running.Wait()
	slots := make(chan struct{}, concurrentScripts) // t.Parallel would allow one for each core.
	check := func(name string, with party, steps []step, want string) {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			t.Run(name, func(t *testing.T) { with.assertReplies(t, steps, want) })
		})
	}
	for _, c := range conversations {
		check(c.name+"/Kafka", party{b.Addr(theirs[c.where]), broker.Alice.Password}, c.script, c.kafka)
		want := c.kafka
		if c.ours.title != "" {
			want = c.ours.heard
		}
		// On a busy machine, timing cannot show that a close was immediate. So use a server with a failure delay of
		// an hour: any close that arrives from it was not delayed.
		ours := stalling
		if strings.HasSuffix(want, "late-close") {
			ours = delaying
		}
		check(c.name+"/klink", ours[c.where], c.script, want)
	}
}

func TestTheManualListsEachDifferenceFromKafka(t *testing.T) {
	marked := map[string]bool{}
	for _, c := range conversations {
		if c.ours.title != "" {
			assert.NotEqual(t, c.kafka, c.ours.heard, c.name)
			marked[c.ours.title] = true
		}
	}
	manual, err := os.ReadFile("../docs/server.md")
	require.NoError(t, err)
	_, table, _ := strings.Cut(string(manual), "| Input | Kafka | klink | Why |\n")
	table, _, _ = strings.Cut(table, "\n\n")
	var listed []string
	for _, row := range regexp.MustCompile(`(?m)^\| (.+?) \|`).FindAllStringSubmatch(table, -1) {
		listed = append(listed, row[1])
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys(marked)), listed)
}

func ourServers(t *testing.T, delay time.Duration) map[listenerKind]party {
	parties := map[listenerKind]party{guarded: serveWithoutOptIn(t, delay)}
	for where, lifetime := range map[listenerKind]time.Duration{usual: 0, brief: briefSession} {
		server, err := klinktest.Start(klinktest.Options{
			Protocol: klinktest.SASLPlaintext, SessionLifetime: lifetime, FailureDelay: delay,
			Mechanisms: []klinktest.Mechanism{klinktest.Plain, klinktest.SCRAMSHA256, klinktest.OAuthBearer},
		})
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, server.Close()) })
		_, password := server.Credentials()
		parties[where] = party{server.Addr(), password}
	}
	return parties
}

// serveWithoutOptIn takes logins, and answers nothing after them.
func serveWithoutOptIn(t *testing.T, delay time.Duration) party {
	users := map[string]string{broker.Alice.Name: broker.Alice.Password}
	sel, err := klink.NewServerSelector(klink.ServerConfig{FailureDelay: delay, SASL: []authenticator.ServerMechanism{
		plain.Server(plain.Users(users)), scram.Server(scram.HashSHA256, scram.Users(scram.HashSHA256, users)),
	}})
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, sel.Listen("client", listener))
	var polling sync.WaitGroup
	t.Cleanup(polling.Wait)
	polling.Go(func() {
		var err error
		for err == nil {
			_, err = sel.Poll(t.Context(), time.Hour)
		}
		assert.ErrorIs(t, err, context.Canceled)
		assert.NoError(t, sel.Close())
	})
	return party{listener.Addr().String(), broker.Alice.Password}
}

func (p party) assertReplies(t *testing.T, steps []step, want string) {
	began := time.Now()
	conn, err := net.Dial("tcp", p.addr)
	require.NoError(t, err)
	defer conn.Close()
	heard := (&scriptedClient{conn: conn, password: p.password}).run(steps)
	assert.Equal(t, strings.Replace(want, "late-close", "close", 1), strings.Join(heard, " "))
	if strings.HasSuffix(want, "late-close") {
		assert.GreaterOrEqual(t, time.Since(began), failureDelay)
	}
}

// scriptedClient is the client's end of one conversation. It uses none of klink's code.
type scriptedClient struct {
	conn                net.Conn
	password, challenge string
}

// run sends the steps until the link closes, and returns a word for each reply. Unless the last reply was "served",
// it then waits for the server to close the link.
func (t *scriptedClient) run(steps []step) (heard []string) {
	for _, s := range steps {
		_, _ = t.conn.Write(s.send(t)) // The next read shows a close.
		for _, word := range s.replies {
			frame, err := t.read()
			if err != nil {
				return append(heard, endWord(err))
			}
			heard = append(heard, word(t, frame))
		}
	}
	if len(heard) > 0 && heard[len(heard)-1] == servedWord {
		return heard
	}
	_, err := t.read()
	return append(heard, endWord(err))
}

func (t *scriptedClient) read() ([]byte, error) {
	var size uint32
	if err := t.conn.SetReadDeadline(time.Now().Add(replyTimeout)); err != nil {
		return nil, err
	}
	if err := binary.Read(t.conn, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(t.conn, frame)
	return frame, err
}

func endWord(err error) string {
	switch {
	case err == nil:
		return "unasked-frame"
	case errors.Is(err, os.ErrDeadlineExceeded):
		return "silence"
	default:
		return "close"
	}
}

func (t *scriptedClient) noteChallenge(token []byte) string {
	if t.challenge = string(token); t.challenge == "" {
		return "ok"
	}
	return "token"
}
