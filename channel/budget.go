package channel

import "github.com/klink/klink/internal/buffer"

// smallFrame is the largest frame that needs no share of the half that is set aside for unfinished ones.
const smallFrame = scratchSize

// Budget bounds the memory of the frames that its channels receive, from their first byte to their last
// release. One goroutine owns it and its channels.
//
// Large unfinished frames may fill only half, so small ones keep flowing. So that the large ones cannot all
// wait for each other, one at a time gets an overdraft, and is read to its end whatever it costs.
type Budget struct {
	limit      int
	account    buffer.Account
	unfinished int // the memory of large frames that are half read
	overdrawn  *Channel
}

// NewBudget returns a budget of limit bytes. Any goroutine that releases a frame then calls freed.
func NewBudget(limit int, freed func()) *Budget {
	b := &Budget{limit: limit}
	b.account.Freed = freed
	return b
}

// Used returns the bytes that frames hold now.
func (b *Budget) Used() int { return b.account.Used() }

func (b *Budget) spent() bool { return b.Used() >= b.limit }

func (b *Budget) fits(room int) bool {
	return b.unfinished+room <= b.limit/2 && b.Used()+room <= b.limit
}

// Need is what a channel must have from its budget before it reads on.
type Need uint8

// The needs.
const (
	NeedsNothing Need = iota
	// NeedsMemory means that the budget is spent.
	NeedsMemory
	// NeedsRoom means that a large frame cannot grow, unless by [Channel.Overdraw].
	NeedsRoom
)

// Need says whether the budget lets the channel read.
func (c *Channel) Need() Need {
	b, frame := c.limits.Budget, &c.in.assembler
	switch {
	case b == nil || b.overdrawn == c || frame.HasRoom():
		return NeedsNothing
	case frame.Size() > smallFrame && !b.fits(frame.NextRoom()):
		return NeedsRoom
	case b.spent():
		return NeedsMemory
	default:
		return NeedsNothing
	}
}

// Overdraw lets a channel that [NeedsRoom] finish its frame. It reports false if another channel has the
// overdraft, or if the budget is spent.
func (c *Channel) Overdraw() bool {
	b := c.limits.Budget
	if b.overdrawn != nil || b.spent() {
		return false
	}
	b.overdrawn = c
	return true
}

// Yield gives up the overdraft, if the channel has it. Call it when the channel is no longer read.
func (c *Channel) Yield() {
	if b := c.limits.Budget; b != nil && b.overdrawn == c {
		b.overdrawn = nil
	}
}

// mayReadAhead reports whether the budget can bear whatever frames a full read turns out to hold.
func (c *Channel) mayReadAhead() bool {
	b := c.limits.Budget
	return b == nil || b.overdrawn != c && b.fits(c.in.assembler.RoomAfter(scratchSize))
}

// noteUnfinished tells the budget what the channel's half-read frame holds now.
func (c *Channel) noteUnfinished() {
	b, held := c.limits.Budget, 0
	if b == nil {
		return
	}
	if c.in.assembler.Size() > smallFrame {
		held = c.in.assembler.Held()
	} else {
		c.Yield()
	}
	b.unfinished += held - c.in.unfinished
	c.in.unfinished = held
}
