package sasl_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

const (
	peerAddr = "broker.test:9093"
	password = "hunter2-secret"
	// testTimeout is reached only by a test that is failing.
	testTimeout = 30 * time.Second
)

// epoch is the time on an end's clock until a test moves it.
var epoch = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// wire is a lower layer in memory, whose other end is the test.
type wire struct {
	in, out string
	// readErr follows the last byte of in.
	readErr, writeErr error
	cleartext, closed bool
	// holdsOutput makes it report that what it has taken has not reached the socket.
	holdsOutput bool
}

func (w *wire) Read(p []byte) (int, error) {
	switch {
	case w.in != "":
		n := copy(p, w.in)
		w.in = w.in[n:]
		return n, nil
	case w.readErr != nil:
		return 0, w.readErr
	default:
		return 0, transport.ErrWouldBlock
	}
}

// Write is always short, so that every frame takes several.
func (w *wire) Write(p []byte) (int, error) {
	if w.writeErr != nil {
		return 0, w.writeErr
	}
	n := min(len(p), 7)
	w.out += string(p[:n])
	return n, nil
}

func (*wire) Prepare(time.Time) (bool, error) { return true, nil }
func (*wire) Stage() linkerr.Stage            { return linkerr.StageTCP }
func (w *wire) Peer() transport.Peer          { return transport.Peer{Addr: peerAddr, Encrypted: !w.cleartext} }

func (w *wire) Status(want transport.Interest) transport.Status {
	return transport.Status{Socket: want, Output: w.holdsOutput}
}

func (w *wire) Close() error {
	w.closed = true
	return nil
}

// end drives a channel with one SASL layer, on a clock that the test sets.
type end struct {
	t       *testing.T
	wire    *wire
	channel *channel.Channel
	layer   transport.Layer
	woken   chan struct{}
	now     time.Time
	ready   bool
	err     error
}

func newEnd(t *testing.T, wrap transport.Wrapper) *end {
	e := &end{t: t, wire: &wire{}, woken: make(chan struct{}, 1), now: epoch}
	e.channel = channel.New(peerAddr, channel.Preparing, e.now)
	e.channel.Attach(func(_ transport.Socket, link transport.Link) []transport.Layer {
		e.layer = wrap(e.wire, link)
		return []transport.Layer{e.wire, e.layer}
	}, e.wire, transport.Link{Wake: func() {
		select {
		case e.woken <- struct{}{}:
		default:
		}
	}}, e.now)
	t.Cleanup(func() {
		require.NoError(t, e.channel.Close(e.now))
		require.True(t, e.wire.closed)
	})
	return e
}

func (e *end) prepare() {
	e.channel.Prepare(e.now)
	e.ready = e.channel.Ready()
	if failure := e.channel.Err(); failure != nil {
		e.err = failure
	}
}

// feed delivers input, runs the layer until it needs the peer or the clock, and returns what it wrote.
func (e *end) feed(input ...string) string {
	e.t.Helper()
	for _, part := range input {
		e.wire.in += part
	}
	for e.err == nil {
		e.prepare()
		if e.ready || e.err != nil || e.status() != (transport.Status{}) {
			break
		}
		await(e.t, e.woken)
	}
	written := e.wire.out
	e.wire.out = ""
	return written
}

// after moves the clock, and returns what the layer then wrote.
func (e *end) after(elapsed time.Duration) string {
	e.t.Helper()
	e.now = e.now.Add(elapsed)
	return e.feed()
}

// status asks the layer itself for both directions, which a login must not pass on.
func (e *end) status() transport.Status { return e.layer.Status(transport.Read | transport.Write) }

func (e *end) requireReady() {
	e.t.Helper()
	require.NoError(e.t, e.err)
	require.True(e.t, e.ready)
}

func (e *end) requireWaiting() {
	e.t.Helper()
	require.NoError(e.t, e.err)
	require.False(e.t, e.ready)
}

func (e *end) requireFailed(cause linkerr.Cause) *linkerr.Error {
	e.t.Helper()
	require.False(e.t, e.ready)
	require.ErrorIs(e.t, e.err, cause)
	require.NotContains(e.t, e.err.Error(), password)
	failure, _ := errors.AsType[*linkerr.Error](e.err)
	return failure
}

// read returns all that the application can read.
func (e *end) read() (string, error) {
	p := make([]byte, 1024)
	n, err := e.channel.Read(p)
	return string(p[:n]), err
}

func await(t *testing.T, event <-chan struct{}) {
	t.Helper()
	select {
	case <-event:
	case <-time.After(testTimeout):
		require.FailNow(t, "the event never came")
	}
}
