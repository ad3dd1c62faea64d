package klinktest_test

import (
	"context"
	"errors"
	"io"
	"net"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
)

// script is a handler that does what each frame says, and echoes by default.
type script struct {
	blocked, release chan struct{}
	// exited is closed by a blocked call whose context ended.
	exited chan struct{}
}

func newScript() script { return script{make(chan struct{}), make(chan struct{}), make(chan struct{})} }

func (s script) handle(ctx context.Context, request klinktest.Request) ([]byte, error) {
	switch string(request.Payload) {
	case "block":
		close(s.blocked)
		select {
		case <-s.release:
		case <-ctx.Done():
			close(s.exited)
		}
	case "silence":
		return nil, nil
	case "fail":
		return []byte("unsent"), errors.New("on purpose")
	case "exit":
		runtime.Goexit()
	}
	return echo(ctx, request)
}

func TestABlockedHandlerDelaysOnlyItsOwnLink(t *testing.T) {
	leaktest.Check(t)
	script := newScript()
	server := start(t, klinktest.Options{Handler: script.handle})
	slow := connect(t, server.Config())
	slow.send("block", "second", "silence", "", "last", "fail", "unread")
	slow.flush()
	<-script.blocked

	assert.Equal(t, "meanwhile", connect(t, server.Config()).exchange("meanwhile"))

	close(script.release)
	frames, end := slow.rest()
	assert.Equal(t, []string{"block", "second", "", "last"}, frames)
	assert.ErrorIs(t, end, linkerr.Closed)
}

func TestAHandlerThatNeverReturnsClosesItsLink(t *testing.T) {
	leaktest.Check(t)
	server := start(t, klinktest.Options{Handler: newScript().handle})
	assert.ErrorIs(t, connect(t, server.Config()).failure("exit"), linkerr.Closed)
}

func TestWithoutAHandlerAnotherRequestClosesTheLink(t *testing.T) {
	leaktest.Check(t)
	server := start(t, klinktest.Options{})
	assert.ErrorIs(t, connect(t, server.Config()).failure("something else"), linkerr.Closed)
}

func TestFramesSentJustBeforeACloseAreHandled(t *testing.T) {
	leaktest.Check(t)
	seen := make(chan string, 2)
	server := start(t, klinktest.Options{Handler: func(_ context.Context, request klinktest.Request) ([]byte, error) {
		seen <- string(request.Payload) + " from " + request.Peer.Principal
		return nil, nil
	}})
	link := connect(t, server.Config())
	link.send("one", "two")
	link.flush()
	require.NoError(t, link.sel.CloseLink(linkID))
	assert.Equal(t, "one from alice", <-seen)
	assert.Equal(t, "two from alice", <-seen)
}

func TestFramesBehindAReplyThatFailsAreHandled(t *testing.T) {
	leaktest.Check(t)
	script, seen := newScript(), make(chan string, 2)
	server := start(t, klinktest.Options{Protocol: klinktest.Plaintext,
		Handler: func(ctx context.Context, request klinktest.Request) ([]byte, error) {
			seen <- string(request.Payload)
			return script.handle(ctx, request)
		}})
	conn, err := net.Dial("tcp", server.Addr())
	require.NoError(t, err)
	_, err = io.WriteString(conn, "\x00\x00\x00\x05block\x00\x00\x00\x04last")
	require.NoError(t, err)
	require.Equal(t, "block", <-seen)
	require.NoError(t, errors.Join(conn.(*net.TCPConn).SetLinger(0), conn.Close()))
	close(script.release)
	select {
	case frame := <-seen:
		assert.Equal(t, "last", frame)
	case <-time.After(30 * time.Second):
		t.Error("the link stays muted, and keeps its frames")
	}
}

func TestCloseEndsHandlersLinksAndThePort(t *testing.T) {
	leaktest.Check(t)
	script := newScript()
	server := start(t, klinktest.Options{Handler: script.handle})
	link := connect(t, server.Config())
	link.send("block")
	link.flush()
	<-script.blocked

	require.NoError(t, server.Close())
	select {
	case <-script.exited:
	default:
		t.Error("Close returned before the handler")
	}
	_, end := link.rest()
	assert.ErrorIs(t, end, linkerr.Closed)
	assert.ErrorIs(t, connect(t, server.Config()).failure("late"), linkerr.Refused)
}
