package frames

import "github.com/klink/klink/internal/buffer"

// Frame is a hold on a received payload, whose memory is recycled after the last release. Its methods but
// Recycle are safe from any goroutine. The zero Frame holds nothing.
type Frame struct {
	buf *buffer.Buffer
}

// Payload returns the frame's bytes, without their length.
func (f Frame) Payload() []byte {
	if f.buf == nil {
		return nil
	}
	return f.buf.B[:len(f.buf.B):len(f.buf.B)]
}

// Retain adds a hold.
func (f Frame) Retain() {
	if f.buf != nil {
		f.buf.Retain()
	}
}

// Release gives up a hold.
func (f Frame) Release() {
	if f.buf != nil {
		f.buf.Release()
	}
}

// Recycle is a cheaper Release, for the goroutine that received the frame.
func (f Frame) Recycle() {
	if f.buf != nil {
		f.buf.Recycle()
	}
}

// Abandon gives up a hold, but leaves the payload readable: the collector frees it.
func (f Frame) Abandon() {
	if f.buf != nil {
		f.buf.Abandon()
	}
}
