// Package framing finds Kafka's frames in a stream: a big-endian int32 length, then that many bytes.
package framing

import (
	"encoding/binary"

	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/linkerr"
)

// HeaderSize is the size of a frame's length.
const HeaderSize = 4

// A frame's buffer starts small, and grows by growthFactor. So its memory depends on the bytes received, and not on
// the length that the peer claims. With a factor of 4, all the copies add up to about a third of the final buffer.
const (
	growthFactor = 4
	smallestRoom = 512
)

// Accounts says which account is charged for a frame, by the frame's length. Small is for lengths up to
// [Assembler.AtOnce], Medium up to MediumSize, and Large above that.
type Accounts struct {
	Small, Medium, Large *buffer.Account
	MediumSize           int
}

// Assembler builds frames from bytes that arrive in any pieces. The zero Assembler is at the start of a
// stream.
type Assembler struct {
	// AtOnce is the size up to which a frame gets all its memory with its first byte.
	AtOnce int
	// Accounts, unless nil, are charged for the frames.
	Accounts *Accounts

	body     *buffer.Buffer // nil until it is needed
	size     int            // 0 until the header is whole
	lastSize int
	header   [HeaderSize]byte
	have     uint8
}

// Feed takes bytes from p up to the end of the current frame, and returns the frame if that completes it.
// The caller releases the frame.
func (a *Assembler) Feed(p []byte, limit int) (frame *buffer.Buffer, taken int, err error) {
	if a.have == 0 && len(p) >= HeaderSize {
		// Most frames are small and arrive whole.
		size := int(int32(binary.BigEndian.Uint32(p)))
		if size >= 0 && size <= min(limit, a.AtOnce, len(p)-HeaderSize) {
			frame = a.account(size).Get(size)
			frame.B, a.lastSize = append(frame.B, p[HeaderSize:HeaderSize+size]...), size
			return frame, HeaderSize + size, nil
		}
	}
	if a.have < HeaderSize {
		taken = copy(a.header[a.have:], p)
		if a.have += uint8(taken); a.have < HeaderSize {
			return nil, taken, nil
		}
		if a.size, err = checkedSize(a.header, limit); err != nil {
			return nil, taken, err
		}
	}
	part := p[taken:min(len(p), taken+a.Missing())]
	if len(part) == 0 && a.size > 0 {
		return nil, taken, nil
	}
	if total := a.received() + len(part); a.body == nil || total > a.Held() {
		a.grow(total)
	}
	a.body.B = append(a.body.B, part...)
	return a.Commit(0), taken + len(part), nil
}

// Size returns the length of the current frame, or 0 until its header is whole.
func (a *Assembler) Size() int { return a.size }

// Missing returns how many more bytes complete the current header or body.
func (a *Assembler) Missing() int {
	if a.have < HeaderSize {
		return HeaderSize - int(a.have)
	}
	return a.size - a.received()
}

// Partial reports whether a frame has begun and not ended.
func (a *Assembler) Partial() bool { return a.have > 0 }

func (a *Assembler) received() int {
	if a.body == nil {
		return 0
	}
	return len(a.body.B)
}

// Held returns the memory of the current frame.
func (a *Assembler) Held() int {
	if a.body == nil {
		return 0
	}
	return cap(a.body.B)
}

// HasRoom reports whether Space can return without allocating.
func (a *Assembler) HasRoom() bool { return a.received() < a.Held() }

// NextRoom returns the size of the buffer that Space allocates if there is no room.
func (a *Assembler) NextRoom() int { return buffer.Capacity(a.roomFor(a.received())) }

// RoomAfter returns the most memory that an unfinished frame can hold after n more bytes of input. That frame may be
// the current one or a later one.
func (a *Assembler) RoomAfter(n int) int {
	return buffer.Capacity(max(growthFactor*(a.received()+n), a.lastSize, a.AtOnce))
}

// Space returns the next part of the current body, to be read into without a copy. It is empty between
// bodies.
func (a *Assembler) Space() []byte {
	if a.size == 0 {
		return nil
	}
	if !a.HasRoom() {
		a.grow(a.received())
	}
	return a.body.B[len(a.body.B):min(cap(a.body.B), a.size)]
}

// Commit adds the first n bytes of the last Space to the body, and returns the frame if that completes it.
func (a *Assembler) Commit(n int) *buffer.Buffer {
	frame := a.body
	frame.B = frame.B[:len(frame.B)+n]
	if len(frame.B) < a.size {
		return nil
	}
	a.body, a.have, a.size, a.lastSize = nil, 0, 0, a.size
	return frame
}

// Reset drops a partial frame.
func (a *Assembler) Reset() {
	a.body.Release()
	a.body, a.have, a.size = nil, 0, 0
}

func (a *Assembler) grow(received int) {
	if room := a.roomFor(received); a.body == nil {
		a.body = a.account(a.size).Get(room)
	} else {
		a.body = a.body.Grow(room)
	}
}

func (a *Assembler) account(size int) *buffer.Account {
	switch {
	case a.Accounts == nil:
		return nil
	case size <= a.AtOnce:
		return a.Accounts.Small
	case size <= a.Accounts.MediumSize:
		return a.Accounts.Medium
	default:
		return a.Accounts.Large
	}
}

// roomFor returns the buffer size for the current frame, once received bytes of it have arrived. A frame may start with
// as much memory as the previous frame had, because the peer has really sent that much.
func (a *Assembler) roomFor(received int) int {
	if a.size <= a.AtOnce || received > a.size/growthFactor {
		return a.size
	}
	return min(a.size, max(growthFactor*received, a.lastSize, smallestRoom))
}

func checkedSize(header [HeaderSize]byte, limit int) (int, error) {
	switch size := int(int32(binary.BigEndian.Uint32(header[:]))); {
	case size < 0:
		return 0, linkerr.Errorf(linkerr.Protocol, "a frame has the negative length %d", size)
	case size > limit:
		return 0, linkerr.Errorf(linkerr.FrameTooLarge, "a frame of %d bytes is above the limit of %d", size, limit)
	default:
		return size, nil
	}
}
