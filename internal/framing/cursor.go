package framing

import "encoding/binary"

// Cursor follows the frame boundaries of a stream that passes by, and keeps none of it.
// The zero Cursor is between frames.
type Cursor struct {
	head [HeaderSize]byte
	have int   // of head
	left int64 // of the payload, once the length is whole
}

// Between reports whether the last frame has ended and the next has not begun.
func (c *Cursor) Between() bool { return c.have == 0 }

// InPayload reports whether the next byte belongs to a payload, and not to a length.
func (c *Cursor) InPayload() bool { return c.have == HeaderSize }

// Within returns as much of p as is sure to belong to the current frame, or to the next if none has begun.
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

// Peek returns the first n bytes of the payload that p begins with, or all of a shorter one. It reports
// false if p does not have them yet.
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
