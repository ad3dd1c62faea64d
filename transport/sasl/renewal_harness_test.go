package sasl_test

import (
	"encoding/binary"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/sasl"
)

const lifetime = 100 * time.Second

// app is an application on an end that has logged in. It visits the channel as a selector does.
type app struct {
	*end
	unsent, received string
	muted            bool
}

func loggedInClient(t *testing.T, config sasl.ClientConfig, granted time.Duration) *app {
	config.ClientID = "c"
	e := newEnd(t, sasl.Client(config))
	e.feed(wrappedVersions, handshakeOK, tokenReply(tokenID, "", granted.Milliseconds()))
	e.requireReady()
	return &app{end: e}
}

// dueClient's session is 90% over.
func dueClient(t *testing.T, mechanism authenticator.Mechanism) *app {
	a := loggedInClient(t, sasl.ClientConfig{Mechanism: mechanism}, lifetime)
	a.now = a.now.Add(lifetime * 9 / 10)
	return a
}

func (a *app) want() (want transport.Interest) {
	if !a.muted {
		want |= transport.Read
	}
	if a.unsent != "" {
		want |= transport.Write
	}
	return want
}

func (a *app) visit() {
	a.prepare()
	for a.err == nil && a.unsent != "" {
		n, err := a.channel.Write([]byte(a.unsent))
		if a.unsent = a.unsent[n:]; !a.goesOn(err) {
			break
		}
	}
	// A selector takes what came before a failure, muted or not.
	for !a.muted || a.err != nil {
		input, err := a.read()
		if a.received += input; !a.goesOn(err) {
			break
		}
	}
}

func (a *app) goesOn(err error) bool {
	if a.err == nil && !errors.Is(err, transport.ErrWouldBlock) {
		a.err = err
	}
	return err == nil
}

// wouldWake reports whether a selector would come straight back.
func (a *app) wouldWake() bool {
	status := a.channel.Status(a.want())
	readable, writable := a.wire.in != "" || a.wire.readErr != nil, !errors.Is(a.wire.writeErr, transport.ErrWouldBlock)
	return status.Input || status.Socket&transport.Read != 0 && readable ||
		status.Socket&transport.Write != 0 && writable ||
		!status.Deadline.IsZero() && !a.now.Before(status.Deadline)
}

// visitUntilAsleep fails a layer that would keep a selector spinning, so every test checks for that.
func (a *app) visitUntilAsleep() {
	a.t.Helper()
	for range 1000 {
		if a.visit(); a.err != nil || !a.wouldWake() {
			return
		}
	}
	require.FailNow(a.t, "the layer never sleeps")
}

// deliver runs the layer until it needs the peer or the clock, and returns what it wrote.
func (a *app) deliver(input ...string) string {
	a.t.Helper()
	for _, part := range input {
		a.wire.in += part
	}
	for a.visitUntilAsleep(); a.err == nil && sasl.Busy(a.layer); a.visitUntilAsleep() {
		await(a.t, a.woken)
	}
	written := a.wire.out
	a.wire.out = ""
	return written
}

func (a *app) send(frames string) string {
	a.t.Helper()
	a.unsent += frames
	return a.deliver()
}

func (a *app) wait(elapsed time.Duration) string {
	a.t.Helper()
	a.now = a.now.Add(elapsed)
	return a.deliver()
}

func idOf(request string) int { return int(binary.BigEndian.Uint32([]byte(request[8:]))) }

// requireHandshake returns the correlation id of the renewal that written opens.
func (a *app) requireHandshake(written string) int {
	a.t.Helper()
	require.NoError(a.t, a.err)
	require.Greater(a.t, len(written), 12, "no renewal has begun")
	require.Equal(a.t, handshakeRequest(1, idOf(written), a.channel.Peer().SASL.Mechanism), written)
	return idOf(written)
}

// grant answers a renewal by PLAIN, and returns what the client writes afterwards.
func (a *app) grant(id int, granted time.Duration) string {
	a.t.Helper()
	require.Equal(a.t, tokenRequest(id, plainToken), a.deliver(handshakeReply(id, 0, "PLAIN")))
	return a.deliver(tokenReply(id, "", granted.Milliseconds()))
}

func encode(id int, request kmsg.Request) string {
	return string(kmsg.NewRequestFormatter(kmsg.FormatterClientID("c")).AppendRequest(nil, request, int32(id)))
}

func fetch(id int, maxWait time.Duration) string {
	return encode(id, &kmsg.FetchRequest{Version: 12, MaxWaitMillis: int32(maxWait.Milliseconds())})
}

func produce(id int, acks int16) string {
	return encode(id, &kmsg.ProduceRequest{Version: 9, Acks: acks})
}

// work is not a valid Kafka request, so the client expects no reply to it.
func work(id int) string   { return request(0, 3, id, "records") }
func answer(id int) string { return frame(i32(id), "answer") }
