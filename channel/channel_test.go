package channel_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

const addr = "broker.test:9092"

var start = time.Unix(1000, 0)

func at(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

// script is a layer whose every answer the test sets.
type script struct {
	stage                         linkerr.Stage
	waiting                       bool
	prepareErr, readErr, writeErr error
	input, output                 []byte
	prepares, closes              int
}

func (s *script) Prepare(time.Time) (bool, error) { s.prepares++; return !s.waiting, s.prepareErr }
func (s *script) Stage() linkerr.Stage            { return s.stage }
func (s *script) Peer() transport.Peer            { return transport.Peer{Principal: string(s.stage)} }
func (s *script) Close() error                    { s.closes++; return nil }

func (s *script) Status(want transport.Interest) transport.Status {
	return transport.Status{Socket: want}
}

func (s *script) Read(p []byte) (int, error) {
	if len(s.input) == 0 && s.readErr != nil {
		return 0, s.readErr
	}
	n := copy(p, s.input)
	if s.input = s.input[n:]; n == 0 {
		return 0, transport.ErrWouldBlock
	}
	return n, nil
}

func (s *script) Write(p []byte) (int, error) {
	if s.writeErr != nil {
		return 0, s.writeErr
	}
	s.output = append(s.output, p...)
	return len(p), nil
}

func stackOf(layers ...transport.Layer) channel.Builder {
	return func(transport.Socket, transport.Link) []transport.Layer { return layers }
}

func attached(layers ...transport.Layer) *channel.Channel {
	c := channel.New(addr, channel.Resolving, at(0))
	c.Resolved(at(1))
	c.Attach(stackOf(layers...), nil, transport.Link{}, at(3))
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
	assert.Equal(t, linkerr.StageData, c.Stage())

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
	assert.Equal(t, linkerr.StageTLS, c.Stage())
	assert.Equal(t, secure.Peer(), c.Peer())
	assert.Equal(t, 1, login.closes)
	assert.Zero(t, secure.closes, "each layer closes the one below")
}

func TestAClosedChannelStaysClosed(t *testing.T) {
	leaktest.Check(t)
	c, late := channel.New(addr, channel.Resolving, start), &script{}
	require.NoError(t, c.Close(start))
	c.Resolved(start)
	c.Attach(stackOf(late), nil, transport.Link{}, start)
	c.Prepare(start)

	assert.Equal(t, channel.Closed, c.State())
	assert.Zero(t, late.prepares)
	_, err := c.Read(make([]byte, 1))
	assert.ErrorIs(t, err, net.ErrClosed)
}

func TestNothingIsReadOrWrittenBeforeReady(t *testing.T) {
	leaktest.Check(t)
	layer := &script{waiting: true, input: []byte{0, 0, 0, 0}}
	c := attached(layer)
	_, readErr := c.Read(make([]byte, 4))
	_, writeErr := c.Write([]byte("early"))
	assert.False(t, c.Ready())
	assert.ErrorIs(t, readErr, transport.ErrWouldBlock)
	assert.ErrorIs(t, writeErr, transport.ErrWouldBlock)
	assert.Empty(t, layer.output)
	assert.Len(t, layer.input, 4)
	assert.Zero(t, c.Status(transport.Read|transport.Write))

	layer.waiting = false
	c.Prepare(start)
	assert.True(t, c.Ready())
	_, readErr = c.Read(make([]byte, 4))
	_, writeErr = c.Write([]byte("late"))
	require.NoError(t, errors.Join(readErr, writeErr))
	assert.Equal(t, "late", string(layer.output))
	assert.Empty(t, layer.input)
}

func TestTheFirstStateDecidesTheFirstStage(t *testing.T) {
	leaktest.Check(t)
	for first, want := range map[channel.State]linkerr.Stage{
		channel.Resolving: linkerr.StageDNS, channel.Connecting: linkerr.StageTCP, channel.Preparing: linkerr.StageTCP,
	} {
		c := channel.New(addr, first, at(0))
		c.Fail(errors.New("no"), at(2))
		assert.Equal(t, []channel.Timing{{Stage: want, Duration: 2 * time.Second}}, c.Timings())
	}
}

func TestInputCanBeReadAfterAFailureInPrepareOrWrite(t *testing.T) {
	leaktest.Check(t)
	broken := linkerr.New(linkerr.Protocol, nil)
	for name, fail := range map[string]func(*script, *channel.Channel){
		"Prepare": func(layer *script, c *channel.Channel) { layer.prepareErr = broken; c.Prepare(start) },
		"Write":   func(layer *script, c *channel.Channel) { layer.writeErr = broken; _, _ = c.Write([]byte{0}) },
	} {
		layer := &script{input: []byte{0, 0, 0, 0}, readErr: io.EOF}
		c := attached(layer)
		fail(layer, c)
		layer.writeErr = nil
		assert.False(t, c.Ready(), name)
		_, err := c.Write([]byte{0})
		assert.ErrorIs(t, err, linkerr.Protocol, name)
		assert.Empty(t, layer.output, name)

		got, err := io.ReadAll(c)
		assert.Len(t, got, 4, name)
		assert.ErrorIs(t, err, linkerr.Protocol, name)
		assert.Equal(t, channel.Closed, c.State(), name)
	}
}

func TestThePeersCloseLeavesTheChannelOpenForWrites(t *testing.T) {
	leaktest.Check(t)
	c := attached(&script{readErr: io.EOF})
	_, err := c.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
	assert.True(t, c.Ready())
	c.Fail(err, start)
	assert.ErrorIs(t, c.Err(), linkerr.Closed)
	assert.ErrorIs(t, c.Err(), io.EOF)
}

func TestStatesHaveNames(t *testing.T) {
	leaktest.Check(t)
	assert.Equal(t, "[resolving connecting preparing ready closed state 5]",
		fmt.Sprintf("%v", []channel.State{
			channel.Resolving, channel.Connecting, channel.Preparing, channel.Ready, channel.Closed, 5,
		}))
}
