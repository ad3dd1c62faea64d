package frames

import (
	"encoding/binary"
	"slices"

	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/internal/framing"
)

// sharedSize bounds a buffer that several small frames share. It is what one retained frame can keep in use.
const sharedSize = 4 << 10

// Frame is a received payload and the buffer that contains it. Each Frame is one holder of that buffer, which other
// frames may share.
type Frame struct {
	Payload []byte
	Buffer  *buffer.Buffer
}

// staged is a link's queue of whole frames.
type staged struct {
	buffers fifo[stagedBuffer]
	frames  int
}

type stagedBuffer struct {
	buffer *buffer.Buffer
	// shared says that the buffer has several frames, each after its length. Otherwise it is one payload.
	shared bool
	// taken is how many bytes of a shared buffer have left the queue.
	taken int32
}

// add stages a buffer that is one payload. It does nothing if payload is nil.
func (s *staged) add(payload *buffer.Buffer) {
	if payload != nil {
		s.buffers.push(stagedBuffer{buffer: payload})
		s.frames++
	}
}

// addShared copies the whole frames at the start of input into one buffer, and stages them. That saves a buffer and a
// copy for each frame. It returns how many bytes it has taken, which is 0 unless two or more frames fit in sharedSize.
func (s *staged) addShared(input []byte, limits *Limits) (taken int) {
	input, count := input[:min(len(input), sharedSize)], 0
	for len(input)-taken >= framing.HeaderSize {
		size := uint64(binary.BigEndian.Uint32(input[taken:]))
		if size > uint64(min(len(input)-taken-framing.HeaderSize, limits.FrameSize)) {
			break
		}
		taken, count = taken+framing.HeaderSize+int(size), count+1
	}
	if count < 2 {
		return 0
	}
	shared := limits.Budget.small.Get(taken)
	shared.AddHolders(count - 1)
	shared.B = append(shared.B, input[:taken]...)
	s.buffers.push(stagedBuffer{buffer: shared, shared: true})
	s.frames += count
	return taken
}

// take removes the oldest frame. The queue must not be empty.
func (s *staged) take() Frame {
	s.frames--
	oldest := &s.buffers.items()[0]
	from, payload := oldest.buffer, oldest.buffer.B
	if oldest.shared {
		rest := from.B[oldest.taken:]
		end := framing.HeaderSize + binary.BigEndian.Uint32(rest)
		payload = rest[framing.HeaderSize:end]
		oldest.taken += int32(end)
	}
	if !oldest.shared || int(oldest.taken) == len(from.B) {
		s.buffers.drop(1)
	}
	return Frame{slices.Clip(payload), from}
}
