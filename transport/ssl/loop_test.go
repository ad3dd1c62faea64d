package ssl_test

import (
	"context"
	"encoding/binary"
	"net/netip"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/hostport"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/plaintext"
)

// testTimeout only keeps a broken test from hanging.
const testTimeout = 30 * time.Second

// loop is a selector that the test's goroutine polls while it waits for something.
type loop struct {
	t     *testing.T
	sel   *selector.Selector
	links map[string]*link
}

// link is what the selector has reported of one link.
type link struct {
	*loop
	id     string
	ready  bool
	frames []string
	end    *selector.Disconnect
}

func newLoop(t *testing.T) *loop {
	sel, err := selector.New(channel.Stack(plaintext.New), selector.Options{
		Resolve: toLoopback, SetupTimeout: 2 * testTimeout, MaxQueuedSends: 8,
	})
	require.NoError(t, err)
	t.Cleanup(func() { sel.Close() })
	return &loop{t: t, sel: sel, links: map[string]*link{}}
}

func toLoopback(_ context.Context, addr string) ([]netip.AddrPort, error) {
	_, port, err := hostport.Split(addr)
	return []netip.AddrPort{netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), port)}, err
}

func (lp *loop) newLink() *link {
	l := &link{loop: lp, id: strconv.Itoa(len(lp.links))}
	lp.links[l.id] = l
	return l
}

// until polls until done. Whatever changes done, other than a result, must call Wakeup.
func (lp *loop) until(done func() bool) {
	lp.t.Helper()
	ctx, cancel := context.WithTimeout(lp.t.Context(), testTimeout)
	defer cancel()
	for !done() {
		got, err := lp.sel.Poll(ctx, time.Hour)
		require.NoError(lp.t, err)
		for _, r := range got.Ready {
			lp.links[r.ID].ready = true
		}
		for _, r := range got.Receives {
			lp.links[r.ID].frames = append(lp.links[r.ID].frames, string(r.Payload))
		}
		for _, d := range got.Disconnected {
			lp.links[d.ID].end = &d
		}
	}
}

// start runs a peer's blocking work, and returns a function that polls until that has ended.
func (lp *loop) start(work func() error) (wait func() error) {
	result := make(chan error, 1)
	go func() {
		result <- work()
		lp.sel.Wakeup()
	}()
	return func() error {
		lp.t.Helper()
		lp.until(func() bool { return len(result) > 0 })
		return <-result
	}
}

// during polls for as long as a peer's blocking work takes.
func (lp *loop) during(work func() error) error {
	lp.t.Helper()
	return lp.start(work)()
}

func (l *link) awaitReady() {
	l.t.Helper()
	l.until(func() bool { return l.ready || l.end != nil })
	l.requireOpen()
}

func (l *link) requireOpen() {
	l.t.Helper()
	if l.end != nil {
		require.NoError(l.t, l.end.Err)
	}
}

func (l *link) send(payload string) {
	l.t.Helper()
	require.NoError(l.t, l.sel.Send(l.id, []byte(payload)))
}

func (l *link) receive() string {
	l.t.Helper()
	l.until(func() bool { return len(l.frames) > 0 || l.end != nil })
	if len(l.frames) == 0 {
		l.requireOpen()
	}
	first := l.frames[0]
	l.frames = l.frames[1:]
	return first
}

func (l *link) peer() transport.Peer {
	l.t.Helper()
	info, ok := l.sel.Info(l.id)
	require.True(l.t, ok, "the link has ended")
	return info.Peer
}

func (l *link) close() { require.NoError(l.t, l.sel.CloseLink(l.id)) }

// verdict is the part of a failure that a program acts on.
type verdict struct {
	stage     linkerr.Stage
	cause     linkerr.Cause
	retriable bool
}

func fatal(cause linkerr.Cause) verdict     { return verdict{linkerr.StageTLS, cause, false} }
func retriable(cause linkerr.Cause) verdict { return verdict{linkerr.StageTLS, cause, true} }
func dropped(cause linkerr.Cause) verdict   { return verdict{linkerr.StageData, cause, true} }

func (l *link) endsWith(want verdict) *linkerr.Error {
	l.t.Helper()
	l.until(func() bool { return l.end != nil })
	err := l.end.Err
	require.Equal(l.t, want, verdict{err.Stage, err.Cause, err.Retriable}, err.Error())
	return err
}

func frame(payload string) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(payload))), payload...)
}
