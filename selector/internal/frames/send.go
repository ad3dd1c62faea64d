package frames

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/internal/framing"
)

// smallWrite is the most that one write offers under [Queues.SmallWrites]. As a TLS record it fits a buffer of 16 KiB.
const smallWrite = 15 << 10

// ErrBusy refuses a send because the link holds as many as it may. The link is unharmed.
var ErrBusy = errors.New("klink: the link's send queue is full")

// Send is a payload on its way out.
type Send struct {
	Payload []byte
	// Frame is the buffer of a payload that is being forwarded, or nil. The queue neither retains nor releases it.
	Frame *buffer.Buffer
}

// outbox holds sends from the oldest to the newest. First come those that have reached the kernel, then those that the
// stack has taken, and then the rest.
type outbox struct {
	sends     fifo[Send]
	flushed   int // sends that have reached the kernel
	written   int // sends that the stack has taken, the flushed ones included
	offset    int // bytes that the stack has taken of the next send, including its 4-byte length
	forwarded int // the memory of the received frames among the sends
}

func (o *outbox) unwritten() bool { return o.written < o.sends.len() }

// holdsAt reports whether there is a send at index i, and its payload is in frame.
func (o *outbox) holdsAt(i int, frame *buffer.Buffer) bool {
	return i >= 0 && i < o.sends.len() && o.sends.items()[i].Frame == frame
}

// Send queues a frame, and borrows its payload until it is [Queues.Finished]. It does no I/O.
func (q *Queues) Send(send Send) error {
	switch {
	case len(send.Payload) > math.MaxInt32-framing.HeaderSize:
		return fmt.Errorf("klink: %d bytes do not fit in a frame", len(send.Payload))
	case q.Sends() >= q.limits.Sends:
		return ErrBusy
	}
	if send.Frame != nil && !q.out.holdsAt(q.Sends()-1, send.Frame) {
		q.out.forwarded += send.Frame.Cost()
	}
	q.out.sends.push(send)
	return nil
}

// Sends returns how many sends the link holds.
func (q *Queues) Sends() int { return q.out.sends.len() }

// Forwarded returns what the received frames among the link's sends cost their budget. Consecutive sends that share
// a buffer count it once.
func (q *Queues) Forwarded() int { return q.out.forwarded }

// Finished returns the sends that have reached the kernel. If the link has ended, it also returns the rest as failed.
// The link holds both until [Queues.Forget].
func (q *Queues) Finished() (sent, failed []Send) {
	q.noteFlushed() // A layer may flush in any call: TLS does when it reads.
	sends := q.out.sends.items()
	if q.channel.State() == channel.Closed || q.channel.Err() != nil {
		failed = sends[q.out.flushed:]
	}
	return sends[:q.out.flushed], failed
}

// Forget drops the n oldest sends, which must be finished.
func (q *Queues) Forget(n int) {
	for i := 0; i < n && q.out.forwarded > 0; i++ {
		if frame := q.out.sends.items()[i].Frame; !q.out.holdsAt(i+1, frame) {
			q.out.forwarded -= frame.Cost()
		}
	}
	q.out.sends.drop(n)
	q.out.flushed, q.out.written = max(q.out.flushed-n, 0), max(q.out.written-n, 0)
}

func (q *Queues) noteFlushed() {
	// Check Ready last, because the channel closes if a layer panics in Status.
	if q.out.flushed < q.out.written && !q.channel.Status(0).Output && q.channel.Ready() {
		q.out.flushed = q.out.written
	}
}

// Write gives queued frames to a ready channel's stack, until the stack takes no more or has taken bytesPerVisit.
func (q *Queues) Write(now time.Time) {
	for total := 0; q.channel.Ready(); {
		q.noteFlushed()
		if !q.out.unwritten() || total >= bytesPerVisit {
			return
		}
		n, err := q.channel.Write(q.nextWrite())
		if err != nil {
			return // The write would block, or the channel has recorded the failure.
		}
		q.wrote(n, now)
		total += n
	}
}

// nextWrite returns the bytes for one write to the stack. If much of the current payload is left, it returns that
// without a copy. Otherwise it copies as many frames as fit into the scratch buffer, so that small frames share TLS
// records and system calls.
func (q *Queues) nextWrite() []byte {
	pending, offset := q.out.sends.items()[q.out.written:], q.out.offset
	if start := offset - framing.HeaderSize; start >= 0 && len(pending[0].Payload)-start >= buffer.ScratchSize {
		return q.limitWrite(pending[0].Payload[start:])
	}
	joined := q.limitWrite(q.limits.Budget.borrowScratch())
	filled := 0
	for i := 0; i < len(pending) && filled < len(joined); i++ {
		filled += copyFrame(joined[filled:], pending[i].Payload, offset)
		offset = 0
	}
	return joined[:filled]
}

func (q *Queues) limitWrite(p []byte) []byte {
	if q.SmallWrites {
		return p[:min(len(p), smallWrite)]
	}
	return p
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

func (q *Queues) wrote(n int, now time.Time) {
	q.lastActive = now
	q.out.offset += n
	for _, send := range q.out.sends.items()[q.out.written:] {
		size := framing.HeaderSize + len(send.Payload)
		if q.out.offset < size {
			return
		}
		q.out.offset -= size
		q.out.written++
	}
}
