package channelcore

import (
	"errors"
	"io"
	"iter"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

const (
	// directSize is the least part of a frame that is worth a call of its own, to save its copy.
	directSize = 16 << 10
	// turnBytes is how much one link reads, or writes, before the others have their turn.
	turnBytes = 1 << 20
	// lastReadBytes bounds what is read from a link that has failed. No socket buffers more by default.
	lastReadBytes = 64 << 20
)

type inbox struct {
	assembler  framing.Assembler
	staged     fifo[*buffer.Buffer]
	unfinished int // as the budget has it
	lastRead   int // bytes read since the link failed
	// Discard sets these.
	discarding, ended bool
}

// Read takes input from a ready channel's stack and stages the frames that it completes. It stops when
// the stack runs dry, the link has had its turn, enough frames are staged, or the channel has a [Need].
func (c *Channel) Read(enough int, now time.Time) {
	for total := 0; c.working() && total < turnBytes && c.Staged() < enough && c.Need() == NeedsNothing; {
		n, more, err := c.readOnce(now)
		if err != nil && !errors.Is(err, transport.ErrWouldBlock) {
			c.Fail(err, now)
		}
		if !more {
			return
		}
		total += n
	}
}

// readOnce reports whether more input is likely to be waiting. A wrong guess costs a call or a poll.
// Unless it may read ahead, it stays within the current header or body, whose cost is known.
func (c *Channel) readOnce(now time.Time) (n int, more bool, err error) {
	defer c.noteUnfinished()
	frame, ahead := &c.in.assembler, c.mayReadAhead()
	if frame.Missing() >= directSize || !ahead && frame.Size() > 0 {
		space := frame.Space()
		if n, err = c.top.Read(space); err != nil {
			return 0, false, err
		}
		c.lastProgress = now
		c.stage(frame.Commit(n))
		return n, n >= min(len(space), directSize) && (frame.Partial() || !ahead), nil
	}
	size := buffer.ScratchSize
	if !ahead {
		size = frame.Missing()
	}
	scratch := c.limits.Budget.borrowScratch()
	if n, err = c.top.Read(scratch[:size]); err != nil {
		return 0, false, err
	}
	c.lastProgress = now
	for input := scratch[:n]; len(input) > 0; {
		whole, taken, err := frame.Feed(input, c.limits.FrameSize)
		if err != nil {
			return 0, false, err
		}
		c.stage(whole)
		input = input[taken:]
	}
	return n, n == size, nil
}

// MidFrame reports whether a half-read frame holds memory.
func (c *Channel) MidFrame() bool { return c.in.assembler.Held() > 0 }

func (c *Channel) dropUnfinished() {
	c.in.assembler.Reset()
	c.noteUnfinished()
}

func (c *Channel) stage(frame *buffer.Buffer) {
	if frame != nil {
		c.guess.Received()
		c.in.staged.push(frame)
	}
}

// Discard is Read for a channel that only has sends to finish. The end of the input is no failure then, since
// a peer that has stopped writing may still read. A half-read frame is dropped, so no Read may follow.
func (c *Channel) Discard(now time.Time) {
	c.dropUnfinished()
	c.in.discarding = true
	if c.state != channel.Ready || c.in.ended {
		return
	}
	_, err := c.top.Read(c.limits.Budget.borrowScratch())
	c.in.ended = errors.Is(err, io.EOF)
	if err != nil && !c.in.ended && !errors.Is(err, transport.ErrWouldBlock) {
		c.Fail(err, now)
	}
}

// failAfterReading handles a failure outside Read. Frames that came before it must not be lost, and the
// peer's last words, such as a TLS alert, say more than a broken pipe. If the budget has no room for them, the
// channel stays open to be read, and Prepare goes on from here.
func (c *Channel) failAfterReading(reason error, now time.Time) {
	for c.state == channel.Ready && !c.in.discarding && c.in.lastRead < lastReadBytes {
		if c.Need() != NeedsNothing && !c.Overdraw() {
			c.failing = reason
			return
		}
		n, _, err := c.readOnce(now)
		if err != nil {
			if !hasOwnCause(reason) && hasOwnCause(err) {
				reason = err
			}
			break
		}
		c.in.lastRead += max(n, 1)
	}
	c.Fail(reason, now)
}

func hasOwnCause(err error) bool { return linkerr.From(err, linkerr.Closed).Cause != linkerr.Closed }

// Staged returns how many whole frames wait to be taken.
func (c *Channel) Staged() int { return c.in.staged.len() }

// Receive takes up to most of the oldest staged frames, which the caller then releases. That counts as activity.
func (c *Channel) Receive(most int, now time.Time) iter.Seq[Frame] {
	return func(yield func(Frame) bool) {
		taken := 0
		for _, frame := range c.in.staged.items()[:min(most, c.Staged())] {
			if taken++; !yield(Frame{buf: frame}) {
				break
			}
		}
		if taken > 0 {
			c.in.staged.drop(taken)
			c.lastProgress = now
		}
	}
}

// DropStaged releases the frames that nobody will take.
func (c *Channel) DropStaged() {
	for _, frame := range c.in.staged.items() {
		frame.Release()
	}
	c.in.staged.drop(c.Staged())
}
