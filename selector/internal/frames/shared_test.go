package frames_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector/internal/frames"
)

// stageTogether gives a link one read of frames with the given sizes. Each payload is filled with its index.
func stageTogether(frameLimit int, sizes ...int) (*link, *frames.Budget) {
	socket := &script{}
	for i, size := range sizes {
		socket.input = binary.BigEndian.AppendUint32(socket.input, uint32(size))
		socket.input = append(socket.input, bytes.Repeat([]byte{byte(i)}, size)...)
	}
	budget := frames.NewBudget(1<<30, nil)
	l := attachedWith(socket, frames.Limits{FrameSize: frameLimit, Sends: 100, Budget: budget})
	l.Read(len(sizes), start)
	return l, budget
}

// readTogether also takes the frames.
func readTogether(frameLimit int, sizes ...int) (*link, *frames.Budget, []frames.Frame) {
	l, budget := stageTogether(frameLimit, sizes...)
	return l, budget, slices.Collect(l.Receive(len(sizes), start))
}

func TestASharedBufferLastsUntilItsLastFrameIsReleased(t *testing.T) {
	for name, drop := range map[string]func(*buffer.Buffer){
		"Release": (*buffer.Buffer).Release, "Recycle": (*buffer.Buffer).Recycle, "Abandon": (*buffer.Buffer).Abandon,
	} {
		_, budget, got := readTogether(100, 10, 0, 20)
		require.Len(t, got, 3)
		kept := got[2]
		require.Same(t, got[0].Buffer, kept.Buffer)
		kept.Buffer.Retain()
		for _, frame := range got {
			assert.Equal(t, len(frame.Payload), cap(frame.Payload), "an append must not overwrite the next frame")
			drop(frame.Buffer)
		}
		assert.Equal(t, kept.Buffer.Cost(), budget.Used(), name)
		assert.Equal(t, bytes.Repeat([]byte{2}, 20), kept.Payload, name)
		kept.Buffer.Release()
		assert.Zero(t, budget.Used(), name)
	}
}

func TestFramesThatShareABufferCanBeTakenSinglyOrDropped(t *testing.T) {
	sizes := []int{10, 0, 5000, 20, 30, 40} // The third is too large to share a buffer.
	for taken := range len(sizes) + 1 {
		l, budget := stageTogether(5000, sizes...)
		for i, size := range sizes[:taken] {
			got := slices.Collect(l.Receive(1, start))
			require.Len(t, got, 1)
			assert.Equal(t, bytes.Repeat([]byte{byte(i)}, size), got[0].Payload)
			got[0].Buffer.Recycle()
		}
		assert.Equal(t, len(sizes)-taken, l.Staged())
		l.DropStaged()
		assert.Zero(t, budget.Used(), "%d taken", taken)
	}
}

func TestTheSizeLimitHoldsAmongFramesThatShareABuffer(t *testing.T) {
	l, _, got := readTogether(10, 10, 10, 11, 10)
	assert.Len(t, got, 2)
	assert.ErrorIs(t, l.channel.Err(), linkerr.FrameTooLarge)
	for _, frame := range got {
		frame.Buffer.Release()
	}
}

// The selector evicts a paused link if forwarded frames fill the budget, so it must not overestimate them.
func TestForwardedFramesCountTheirSharedBufferOnce(t *testing.T) {
	_, budget, got := readTogether(128, slices.Repeat([]int{128}, 90)...)
	require.Len(t, got, 90)
	to := attached(&script{})
	for _, frame := range got {
		require.NoError(t, to.Send(frames.Send{Payload: frame.Payload, Frame: frame.Buffer}))
	}
	to.Write(start)
	for _, frame := range got {
		require.Equal(t, budget.Used(), to.Forwarded())
		to.Forget(1)
		frame.Buffer.Release()
	}
	assert.Zero(t, to.Forwarded())
}
