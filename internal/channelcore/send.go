package channelcore

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/transport"
)

// ErrBusy refuses a send because the link holds as many as it may. The link is unharmed.
var ErrBusy = errors.New("klink: the link's send queue is full")

// Send is a payload on its way out.
type Send struct {
	Payload []byte
	// Frame, if the payload is a received one, is the hold that keeps it. The channel only carries it.
	Frame Frame
}

// outbox holds sends from the oldest to the newest: those in the kernel, those in the stack, the rest.
type outbox struct {
	sends   fifo[Send]
	flushed int // sends that have reached the kernel
	written int // sends that the stack has taken, the flushed ones included
	offset  int // bytes that it has taken of the next, counting its length
}

func (o *outbox) unwritten() bool { return o.written < o.sends.len() }

// Send queues a frame, and borrows its payload until it is [Channel.Finished]. It does no I/O.
func (c *Channel) Send(send Send) error {
	switch {
	case len(send.Payload) > math.MaxInt32-framing.HeaderSize:
		return fmt.Errorf("klink: %d bytes do not fit in a frame", len(send.Payload))
	case c.Sends() >= c.limits.Sends:
		return ErrBusy
	}
	c.out.sends.push(send)
	return nil
}

// Sends returns how many sends the channel holds.
func (c *Channel) Sends() int { return c.out.sends.len() }

// Finished returns the oldest sends: those that have reached the kernel, and after them those that never will.
// The channel holds them until [Channel.Forget].
func (c *Channel) Finished() (sent, failed []Send) {
	c.noteFlushed() // A layer may flush in any call: TLS does when it reads.
	sends := c.out.sends.items()
	if c.state == channel.Closed || c.failing != nil {
		failed = sends[c.out.flushed:]
	}
	return sends[:c.out.flushed], failed
}

// Forget drops the n oldest sends, which must be finished.
func (c *Channel) Forget(n int) {
	c.out.sends.drop(n)
	c.out.flushed, c.out.written = max(c.out.flushed-n, 0), max(c.out.written-n, 0)
}

func (c *Channel) noteFlushed() {
	if c.working() && c.out.flushed < c.out.written && !c.top.Status(0).Output {
		c.out.flushed = c.out.written
	}
}

// Write gives queued frames to a ready channel's stack, until it takes no more or the link has had its turn.
func (c *Channel) Write(now time.Time) {
	for total := 0; c.working(); {
		c.noteFlushed()
		if !c.out.unwritten() || total >= turnBytes {
			return
		}
		n, err := c.writeOnce()
		if err != nil {
			if !errors.Is(err, transport.ErrWouldBlock) {
				c.failAfterReading(err, now)
			}
			return
		}
		c.wrote(n, now)
		total += n
	}
}

// writeOnce writes a large remainder from where it lies, and joins anything smaller with what follows, so
// that small frames share TLS records and system calls.
func (c *Channel) writeOnce() (int, error) {
	pending, offset := c.out.sends.items()[c.out.written:], c.out.offset
	if start := offset - framing.HeaderSize; start >= 0 && len(pending[0].Payload)-start >= buffer.ScratchSize {
		return c.top.Write(pending[0].Payload[start:])
	}
	joined := c.limits.Budget.borrowScratch()
	filled := 0
	for i := 0; i < len(pending) && filled < len(joined); i++ {
		filled += copyFrame(joined[filled:], pending[i].Payload, offset)
		offset = 0
	}
	return c.top.Write(joined[:filled])
}

// copyFrame copies as much as fits of payload's frame, from offset on.
func copyFrame(to, payload []byte, offset int) int {
	if offset == 0 && len(to) >= framing.HeaderSize {
		binary.BigEndian.PutUint32(to, uint32(len(payload)))
		return framing.HeaderSize + copy(to[framing.HeaderSize:], payload)
	}
	var header [framing.HeaderSize]byte
	binary.BigEndian.PutUint32(header[:], uint32(len(payload)))
	n := copy(to, header[min(offset, len(header)):])
	return n + copy(to[n:], payload[max(offset-len(header), 0):])
}

func (c *Channel) wrote(n int, now time.Time) {
	c.lastProgress = now
	c.out.offset += n
	for _, send := range c.out.sends.items()[c.out.written:] {
		size := framing.HeaderSize + len(send.Payload)
		if c.out.offset < size {
			return
		}
		c.guess.Sent(send.Payload, now)
		c.out.offset -= size
		c.out.written++
	}
}
