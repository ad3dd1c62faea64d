package observe_test

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/observe"
	"github.com/klink/klink/selector"
)

const (
	// testTimeout is reached only by a test that hangs.
	testTimeout = 30 * time.Second
	password    = "hunter2-is-secret"
	// replySize is that of the server's answer to any request, with its length.
	replySize = 8
)

type source interface {
	Stats() observe.Stats
	LinkStats() []observe.LinkStats
}

// client is a selector or a dialer. Its links have the ids "1", "2" and so on, in the order of their first use.
type client interface {
	source
	// ask makes a round trip with a request of so many bytes, its length included.
	ask(id string, size int) error
	hangUp(id string)
}

// site is the settings of both ends, which a test may change before it starts them.
type site struct {
	*testing.T
	dialing      bool
	addr         string // of the server that was started last
	ca           tlstest.CA
	clientConfig klink.Config
	serverConfig klink.ServerConfig
	// The journals have each end's hook calls.
	clientSaw, serverSaw *journal
}

// onBoth runs test with a selector and with a dialer as the client, on SASL_SSL.
func onBoth(t *testing.T, test func(s *site)) {
	leaktest.Check(t)
	for name, dialing := range map[string]bool{"selector": false, "dialer": true} {
		t.Run(name, func(t *testing.T) {
			s := &site{
				T: t, dialing: dialing, ca: tlstest.NewCA(t, "test"), clientSaw: newJournal(), serverSaw: newJournal(),
			}
			s.clientConfig = klink.Config{
				TLS:  &tls.Config{RootCAs: s.ca.Pool(), CurvePreferences: []tls.CurveID{tls.CurveP256}},
				SASL: plain.New("alice", password),
			}
			s.serverConfig = klink.ServerConfig{
				TLS: &tls.Config{Certificates: s.identity(time.Time{}), ClientCAs: s.ca.Pool()},
				SASL: []authenticator.ServerMechanism{
					plain.Server(plain.Users(map[string]string{"alice": password})),
				},
				FailureDelay: -1,
			}
			s.clientConfig.Trace, s.serverConfig.Trace = s.clientSaw.trace(), s.serverSaw.trace()
			test(s)
		})
	}
}

func (s *site) identity(end time.Time) []tls.Certificate {
	return s.ca.Identity(certs.Leaf{CommonName: "test", Hosts: []string{"127.0.0.1"}, NotAfter: end})
}

// start returns a client of a server that answers each request with its correlation id, and closes the link
// at an empty one.
func (s *site) start() (client, source) {
	server, err := klink.NewServerSelector(s.serverConfig)
	require.NoError(s, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(s, err)
	require.NoError(s, server.Listen("in", listener))
	var serving sync.WaitGroup
	s.Cleanup(serving.Wait)
	serving.Go(func() {
		defer server.Close()
		for s.Context().Err() == nil {
			got, _ := server.Poll(s.Context(), testTimeout)
			for _, r := range got.Receives {
				if len(r.Payload) == 0 {
					_ = server.CloseLink(r.ID)
				} else {
					_ = server.Send(r.ID, slices.Clone(r.Payload[4:8]))
				}
			}
		}
	})
	s.addr = listener.Addr().String()
	return s.newClient(), server
}

func (s *site) newClient() client {
	if s.dialing {
		dialer, err := klink.NewDialer(s.clientConfig)
		require.NoError(s, err)
		return &dialerClient{dialer, s.T, s.addr, map[string]net.Conn{}}
	}
	sel, err := klink.NewSelector(s.clientConfig)
	require.NoError(s, err)
	s.Cleanup(func() { assert.NoError(s, sel.Close()) })
	return &selectorClient{sel, s.addr}
}

type selectorClient struct {
	*selector.Selector
	addr string
}

func (c *selectorClient) ask(id string, size int) error {
	if _, open := c.Info(id); !open {
		if err := c.Connect(id, c.addr); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), testTimeout)
	defer cancel()
	err := c.Send(id, make([]byte, size-4))
	for got := (selector.Results{}); err == nil && len(got.Receives) == 0; {
		if got, err = c.Poll(ctx, testTimeout); len(got.Disconnected) > 0 {
			return got.Disconnected[0].Err
		}
	}
	return err
}

func (c *selectorClient) hangUp(id string) { _ = c.CloseLink(id) }

type dialerClient struct {
	*klink.Dialer
	t     *testing.T
	addr  string
	conns map[string]net.Conn
}

func (c *dialerClient) ask(id string, size int) error {
	if c.conns[id] == nil {
		conn, err := c.Dial("tcp", c.addr)
		if err != nil {
			return err
		}
		c.t.Cleanup(func() { conn.Close() })
		c.conns[id] = conn
	}
	conn, frame := c.conns[id], make([]byte, size)
	binary.BigEndian.PutUint32(frame, uint32(size-4))
	_ = conn.SetDeadline(time.Now().Add(testTimeout)) // The Write tells of a link that has ended.
	if _, err := conn.Write(frame); err != nil {
		return err
	}
	_, err := io.ReadFull(conn, make([]byte, replySize))
	return err
}

func (c *dialerClient) hangUp(id string) { c.conns[id].Close() }

// entry is a call of a hook.
type entry struct {
	hook string
	observe.Event
}

func (e entry) String() string {
	line := e.hook
	if e.Stage != "" {
		line += " " + string(e.Stage)
	}
	if e.Err != nil {
		line += fmt.Sprintf(": %s", e.Err.Cause)
	}
	return line
}

type journal struct{ entries chan entry }

func newJournal() *journal { return &journal{make(chan entry, 100)} }

func (j *journal) trace() observe.Trace {
	hook := func(name string) func(observe.Event) { return func(e observe.Event) { j.entries <- entry{name, e} } }
	return observe.Trace{
		Opened: hook("opened"), StageDone: hook("done"), Ready: hook("ready"), Renewed: hook("renewed"),
		Closed: hook("closed"),
	}
}

// upTo waits for the next call of a hook, and returns it after those that came before.
func (j *journal) upTo(s *site, hook string) (entries []entry) {
	s.Helper()
	for {
		select {
		case e := <-j.entries:
			if entries = append(entries, e); e.hook == hook {
				return entries
			}
		case <-time.After(testTimeout):
			require.FailNow(s, "no call of "+hook, "after %v", entries)
		}
	}
}

func (j *journal) next(s *site, hook string) entry {
	s.Helper()
	entries := j.upTo(s, hook)
	return entries[len(entries)-1]
}
