package channelcore_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/channelcore"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

const addr = "broker.test:9092"

var (
	start  = time.Unix(1000, 0)
	limits = channelcore.Limits{FrameSize: 1 << 20, Sends: 100, Budget: channelcore.NewBudget(1<<30, nil)}
)

func newChannel(addr string, limits channelcore.Limits, now time.Time) *channelcore.Channel {
	c := new(channelcore.Channel)
	c.Init(addr, limits, now)
	return c
}

func at(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

// script is a layer whose every answer the test sets.
type script struct {
	stage                         linkerr.Stage
	waiting, holdsOutput          bool
	prepareErr, readErr, writeErr error
	input, output                 []byte
	// piece, if set, gives the most that each call moves. Zero would block.
	piece            func() int
	prepares, closes int
}

func (s *script) Prepare(time.Time) (bool, error) { s.prepares++; return !s.waiting, s.prepareErr }
func (s *script) Stage() linkerr.Stage            { return s.stage }
func (s *script) Peer() transport.Peer            { return transport.Peer{Principal: string(s.stage)} }
func (s *script) Close() error                    { s.closes++; return nil }

func (s *script) Status(want transport.Interest) transport.Status {
	return transport.Status{Socket: want, Output: s.holdsOutput}
}

func (s *script) cut(p []byte) []byte {
	if s.piece == nil {
		return p
	}
	return p[:min(len(p), s.piece())]
}

func (s *script) Read(p []byte) (int, error) {
	if len(s.input) == 0 && s.readErr != nil {
		return 0, s.readErr
	}
	n := copy(s.cut(p), s.input)
	if s.input = s.input[n:]; n == 0 {
		return 0, transport.ErrWouldBlock
	}
	return n, nil
}

func (s *script) Write(p []byte) (int, error) {
	if s.writeErr != nil {
		return 0, s.writeErr
	}
	if p = s.cut(p); len(p) == 0 {
		return 0, transport.ErrWouldBlock
	}
	s.output = append(s.output, p...)
	return len(p), nil
}

func attached(layers ...transport.Layer) *channelcore.Channel {
	c := newChannel(addr, limits, at(0))
	c.Resolved(at(1))
	c.Attach(layers, at(3))
	c.Prepare(at(3))
	return c
}

func TestLayersArePreparedFromTheBottomUpAndEachStageIsTimed(t *testing.T) {
	leaktest.Check(t)
	secure, login := &script{stage: linkerr.StageTLS, waiting: true}, &script{stage: linkerr.StageSASL, waiting: true}
	c := attached(&script{stage: linkerr.StageTCP}, secure, &script{stage: linkerr.StageTLS}, login)
	assert.Equal(t, linkerr.StageTLS, c.Stage())
	assert.Zero(t, login.prepares)

	secure.waiting = false
	c.Prepare(at(6))
	assert.Equal(t, channel.Preparing, c.State())
	login.waiting = false
	c.Prepare(at(10))
	assert.Equal(t, channel.Ready, c.State())
	c.Prepare(at(20))
	assert.Equal(t, 4, secure.prepares, "a ready layer is still visited")
	assert.Equal(t, at(10), c.LastActive())

	require.NoError(t, c.Close(at(30)))
	assert.Equal(t, []channel.Timing{
		{Stage: linkerr.StageDNS, Duration: time.Second},
		{Stage: linkerr.StageTCP, Duration: 2 * time.Second},
		{Stage: linkerr.StageTLS, Duration: 3 * time.Second},
		{Stage: linkerr.StageSASL, Duration: 4 * time.Second},
	}, c.Timings())
}

func TestAFailureEndsTheTimingsAndClosesTheStackOnce(t *testing.T) {
	leaktest.Check(t)
	secure, login := &script{stage: linkerr.StageTLS, waiting: true}, &script{stage: linkerr.StageSASL}
	c := attached(secure, login)
	secure.prepareErr = linkerr.New(linkerr.UnknownCA, nil)
	c.Prepare(at(8))
	c.Fail(linkerr.New(linkerr.Timeout, nil), at(9))
	require.NoError(t, c.Close(at(9)))

	assert.Equal(t, linkerr.New(linkerr.UnknownCA, nil).At(addr, linkerr.StageTLS), c.Err())
	assert.Equal(t, []channel.Timing{{Stage: linkerr.StageTLS, Duration: 5 * time.Second}}, c.Timings()[2:])
	assert.Equal(t, secure.Peer(), c.Peer())
	assert.Equal(t, 1, login.closes)
	assert.Zero(t, secure.closes, "each layer closes the one below")
}

func TestAClosedChannelStaysClosed(t *testing.T) {
	leaktest.Check(t)
	c, late := newChannel(addr, limits, start), &script{}
	require.NoError(t, c.Close(start))
	c.Resolved(start)
	c.Attach([]transport.Layer{late}, start)
	c.Prepare(start)

	assert.Equal(t, channel.Closed, c.State())
	assert.Equal(t, 1, late.closes)
}

func TestNothingIsReadOrWrittenBeforeReady(t *testing.T) {
	leaktest.Check(t)
	layer := &script{waiting: true, input: []byte{0, 0, 0, 0}}
	c := attached(layer)
	require.NoError(t, c.Send(channelcore.Send{}))
	c.Write(start)
	c.Read(1, start)

	assert.Empty(t, layer.output)
	assert.Zero(t, c.Staged())
	assert.Zero(t, c.Status(true).Socket)
}

func TestStatesHaveNames(t *testing.T) {
	leaktest.Check(t)
	assert.Equal(t, "[resolving connecting preparing ready closed state 5]",
		fmt.Sprintf("%v", []channel.State{channel.Resolving, channel.Connecting, channel.Preparing, channel.Ready, channel.Closed, 5}))
}
