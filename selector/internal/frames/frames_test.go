package frames_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector/internal/frames"
	"github.com/klink/klink/transport"
)

func TestFramesSurviveAnySplitOfTheStream(t *testing.T) {
	leaktest.Check(t)
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	// Sizes gather round those at which a link changes its way of reading or writing.
	size := func() int {
		return max(0, []int{0, 500, 16 << 10, 64 << 10, 150_000}[random.IntN(5)]+random.IntN(11)-5)
	}
	for range 30 {
		out, in := &script{piece: size}, &script{piece: size}
		sender, receiver := attached(out), attached(in)
		var sent, handedBack, received [][]byte
		for len(received) < 20 {
			for range min(random.IntN(4), 20-len(sent)) {
				payload := make([]byte, size())
				_, _ = source.Read(payload)
				require.NoError(t, sender.Send(frames.Send{Payload: payload}))
				sent = append(sent, payload)
			}
			sender.Write(start)
			finished, _ := sender.Finished()
			for _, send := range finished {
				handedBack = append(handedBack, send.Payload)
			}
			sender.Forget(len(finished))
			in.input, out.output = append(in.input, out.output...), nil
			receiver.Read(3, start)
			require.Nil(t, receiver.channel.Err())
			for frame := range receiver.Receive(1, start) {
				received = append(received, bytes.Clone(frame.Payload))
				frame.Buffer.Release()
			}
		}
		require.True(t, slices.EqualFunc(sent, received, bytes.Equal))
		require.True(t, slices.EqualFunc(sent, handedBack, bytes.Equal))
	}
}

func TestASendIsFinishedOnceTheStackHoldsNoOutput(t *testing.T) {
	leaktest.Check(t)
	layer := &script{holdsOutput: true}
	c := attached(layer)
	require.NoError(t, c.Send(frames.Send{Payload: []byte("abc")}))
	c.Write(start)
	assert.Equal(t, "\x00\x00\x00\x03abc", string(layer.output))
	sent, failed := c.Finished()
	assert.Zero(t, len(sent)+len(failed))

	layer.holdsOutput = false
	sent, _ = c.Finished()
	assert.Len(t, sent, 1)
}

func TestOneWriteEndsAfterTheLinksShare(t *testing.T) {
	leaktest.Check(t)
	layer := &script{}
	c, payload := attached(layer), make([]byte, 100_000)
	for range 30 {
		require.NoError(t, c.Send(frames.Send{Payload: payload}))
	}
	c.Write(start)
	assert.Less(t, len(layer.output), 2<<20)
	assert.Equal(t, transport.Write, c.Status(false).Socket)
}

func TestThePeersLastInputExplainsAFailedWrite(t *testing.T) {
	leaktest.Check(t)
	alert := linkerr.New(linkerr.ClientCertRefused, nil)
	for _, c := range []struct{ write, read, want error }{
		{io.ErrClosedPipe, alert, linkerr.ClientCertRefused},
		{io.ErrClosedPipe, io.EOF, io.ErrClosedPipe},
		{linkerr.New(linkerr.Protocol, nil), alert, linkerr.Protocol},
	} {
		link := attached(&script{writeErr: c.write, readErr: c.read, input: []byte{0, 0, 0, 0}})
		require.NoError(t, link.Send(frames.Send{}))
		link.Write(start)
		link.ReadRest(start)
		assert.ErrorIs(t, link.channel.Err(), c.want)
		assert.Equal(t, 1, link.Staged())
		link.DropStaged()
	}
}

func TestSmallFramesThatShareABufferAreHeldOneByOne(t *testing.T) {
	own := frames.Limits{FrameSize: 5, Sends: 1, Budget: frames.NewBudget(1<<30, nil)}
	c := attachedWith(&script{input: []byte("\x00\x00\x00\x03one\x00\x00\x00\x03two\x00\x00\x00\x06excess")}, own)
	c.Read(10, start)
	got := slices.Collect(c.Receive(10, start))
	require.Len(t, got, 2)
	require.Same(t, got[0].Buffer, got[1].Buffer)
	require.ErrorIs(t, c.channel.Err(), linkerr.FrameTooLarge)

	_ = append(got[0].Payload, "overflows"...)
	got[0].Buffer.Release()
	require.Equal(t, "two", string(got[1].Payload))
	require.Positive(t, own.Budget.Used())
	got[1].Buffer.Release()
	require.Zero(t, own.Budget.Used())
}
