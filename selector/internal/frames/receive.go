package frames

import (
	"errors"
	"io"
	"iter"
	"time"

	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

const (
	// If directSize bytes or more of a frame are missing, they are read straight into the frame's buffer. From this
	// size on, saving the copy is worth a read of its own.
	directSize = 16 << 10
	// lastReadBytes bounds what is read from a link that has failed. No socket buffers more by default.
	lastReadBytes = 64 << 20
)

type inbox struct {
	assembler  framing.Assembler
	staged     staged
	kind       *growing // the kind of the frame that is being read; nil unless it is medium or large
	unfinished int      // that frame's memory, as last reported to the budget
	lastRead   int32    // bytes read since the link failed
	// Discard sets these.
	discarding, ended bool
}

// Read takes input from a ready channel's stack, and stages the frames that it completes. It stops when the stack has
// no more input, it has read bytesPerVisit, enough frames are staged, or the link has a [Need].
func (q *Queues) Read(enough int, now time.Time) {
	for total := 0; q.channel.Ready() && total < bytesPerVisit && q.Staged() < enough && q.Need() == NeedsNothing; {
		n, more, err := q.readOnce(now)
		if err != nil && !errors.Is(err, transport.ErrWouldBlock) {
			q.fail(err, now)
		}
		if !more {
			return
		}
		total += n
	}
}

// readOnce reads from the stack once. more is a guess at whether more input is waiting. A wrong guess costs only one
// extra read or one extra poll.
//
// If the budget has no room to read ahead, the read stays within the current header or body, whose cost is known.
func (q *Queues) readOnce(now time.Time) (n int, more bool, err error) {
	defer q.noteUnfinished()
	frame, ahead := &q.in.assembler, q.mayReadAhead()
	if frame.Missing() >= directSize || !ahead && frame.Size() > 0 {
		space := frame.Space()
		if n, err = q.channel.Read(space); err != nil {
			return 0, false, err
		}
		q.lastActive = now
		q.in.staged.add(frame.Commit(n))
		return n, n >= min(len(space), directSize) && (frame.Partial() || !ahead), nil
	}
	size := buffer.ScratchSize
	if !ahead {
		size = frame.Missing()
	}
	scratch := q.limits.Budget.borrowScratch()
	if n, err = q.channel.Read(scratch[:size]); err != nil {
		return 0, false, err
	}
	q.lastActive = now
	for input := scratch[:n]; len(input) > 0; {
		if !frame.Partial() {
			if taken := q.in.staged.addShared(input, q.limits); taken > 0 {
				input = input[taken:]
				continue
			}
		}
		whole, taken, err := frame.Feed(input, q.limits.FrameSize)
		if err != nil {
			return 0, false, err
		}
		q.in.staged.add(whole)
		input = input[taken:]
	}
	return n, n == size, nil
}

// fail closes the channel after a failed read.
func (q *Queues) fail(reason error, now time.Time) {
	if q.in.assembler.Partial() && errors.Is(reason, io.EOF) && !errors.As(reason, new(*linkerr.Error)) {
		reason = linkerr.Errorf(linkerr.Closed, "the peer closed the link inside a frame: %w", io.ErrUnexpectedEOF)
	}
	q.channel.Fail(reason, now)
	q.DropUnfinished()
}

// MidFrame reports whether a partly read frame holds memory.
func (q *Queues) MidFrame() bool { return q.in.assembler.Held() > 0 }

// DropUnfinished releases a partly read frame. Read must not be called after it.
func (q *Queues) DropUnfinished() {
	q.in.assembler.Reset()
	q.noteUnfinished()
}

// Discard replaces Read on a link that only has sends to finish. The end of the input is no failure then, since
// a peer that has stopped writing may still read.
func (q *Queues) Discard() {
	q.DropUnfinished()
	q.in.discarding = true
	if q.channel.Ready() && !q.in.ended {
		_, err := q.channel.Read(q.limits.Budget.borrowScratch())
		q.in.ended = errors.Is(err, io.EOF)
	}
}

// ReadRest is for a ready channel that has failed in Prepare or Write. It stages the frames that arrived before the
// failure, and closes the channel. If the budget has no room for them, the channel stays open for a later call.
func (q *Queues) ReadRest(now time.Time) {
	var err error
	for err == nil && !q.in.discarding && q.in.lastRead < lastReadBytes {
		if q.Need() != NeedsNothing && !q.Overdraw() {
			return
		}
		var n int
		n, _, err = q.readOnce(now)
		q.in.lastRead += int32(min(max(n, 1), lastReadBytes))
	}
	q.fail(q.channel.Err(), now)
}

// Staged returns how many whole frames wait to be taken.
func (q *Queues) Staged() int { return q.in.staged.frames }

// Receive takes up to most of the oldest staged frames, which the caller then releases. That counts as activity.
func (q *Queues) Receive(most int, now time.Time) iter.Seq[Frame] {
	return func(yield func(Frame) bool) {
		if q.Staged() > 0 {
			q.lastActive = now
		}
		for range min(most, q.Staged()) {
			if !yield(q.in.staged.take()) {
				return
			}
		}
	}
}

// DropStaged releases the frames that nobody will take.
func (q *Queues) DropStaged() {
	for range q.Staged() {
		q.in.staged.take().Buffer.Release()
	}
}
