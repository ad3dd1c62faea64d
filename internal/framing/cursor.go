package framing

import "encoding/binary"

// Cursor tracks the frame boundaries in a stream, without keeping any payload. The zero Cursor is between frames.
type Cursor struct {
	head [HeaderSize]byte
	have int   // bytes of head that have arrived
	left int64 // bytes of the payload still to come, once the length is whole
}

// Between reports whether the last frame has ended and the next has not begun.
func (c *Cursor) Between() bool { return c.have == 0 }

// InPayload reports whether the next byte belongs to a payload, and not to a length.
func (c *Cursor) InPayload() bool { return c.have == HeaderSize }

// Within returns the part of p that is certain to belong to the current frame. Between frames, that is the next frame.
func (c *Cursor) Within(p []byte) []byte {
	if !c.InPayload() {
		return p[:min(len(p), HeaderSize-c.have)]
	}
	return p[:min(int64(len(p)), c.left)]
}

// Advance moves past p, and returns how many frames end in it.
func (c *Cursor) Advance(p []byte) (ended int) {
	for len(p) > 0 {
		part := c.Within(p)
		if c.InPayload() {
			c.left -= int64(len(part))
		} else if c.have += copy(c.head[c.have:], part); c.InPayload() {
			c.left = int64(binary.BigEndian.Uint32(c.head[:]))
		}
		if c.InPayload() && c.left == 0 {
			c.have, ended = 0, ended+1
		}
		p = p[len(part):]
	}
	return ended
}

// Peek returns the first n bytes of the payload of the frame that p starts with. If the payload is shorter, Peek
// returns all of it. It reports false if p does not have those bytes yet.
func Peek(p []byte, n int) (start []byte, ok bool) {
	if len(p) < HeaderSize {
		return nil, false
	}
	end := HeaderSize + int(min(binary.BigEndian.Uint32(p), uint32(n)))
	if len(p) < end {
		return nil, false
	}
	return p[HeaderSize:end], true
}
