// Package frames turns a channel's bytes into frames for a selector. It has the queues of each link, and the memory
// budget that links share.
//
// A frame is staged from when it has been read in full until the selector takes it.
package frames

import (
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/transport"
)

// bytesPerVisit is how much one link reads, or writes, before other links are visited.
const bytesPerVisit = 1 << 20

// Limits bound what a link's queues hold. The numbers must be positive.
type Limits struct {
	// FrameSize is the largest payload that the link receives.
	FrameSize int
	// Sends is how many sends it holds at a time.
	Sends int
	// Budget is shared with other links.
	Budget *Budget
}

// Queues are the frames on their way to and from one channel. One goroutine owns them, and no method blocks.
//
// After the link has failed, the frames that arrived whole can still be taken, and [Queues.Finished] returns the
// unfinished sends as failed.
type Queues struct {
	// SmallWrites makes Write pass little to the layers at a time, so that they buffer little when the socket is full.
	SmallWrites bool

	channel    *channel.Channel
	lastActive time.Time
	limits     *Limits
	in         inbox
	out        outbox
}

// New returns empty queues, which share limits with others. They must not be copied after their first use.
func New(c *channel.Channel, limits *Limits) Queues {
	assembler := framing.Assembler{AtOnce: smallFrame, Accounts: &limits.Budget.accounts}
	return Queues{channel: c, limits: limits, in: inbox{assembler: assembler}}
}

// MarkActive restarts the link's idle time.
func (q *Queues) MarkActive(now time.Time) { q.lastActive = now }

// LastActive returns when the link last moved application bytes or was marked active, or zero for never.
func (q *Queues) LastActive() time.Time { return q.lastActive }

// Status returns what the link waits for. reading says whether the selector wants frames from it.
func (q *Queues) Status(reading bool) transport.Status {
	var want transport.Interest
	if reading && !q.in.ended {
		want |= transport.Read
	}
	if q.out.unwritten() {
		want |= transport.Write
	}
	return q.channel.Status(want)
}
