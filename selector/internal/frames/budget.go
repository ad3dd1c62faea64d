package frames

import (
	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/internal/framing"
)

// smallFrame is the largest frame that gets all its memory at once, and so never waits while it holds some.
const smallFrame = buffer.ScratchSize

// readAheadCost is the most that the whole frames in one full read can cost: that is if all are empty.
var readAheadCost = buffer.ScratchSize / framing.HeaderSize * buffer.Cost(0)

// Budget bounds the memory of the frames that its links receive, from their first byte to their last
// release. One goroutine owns it and its links.
//
// An eighth is reserved for small frames, so that they flow whatever the large ones hold. A large frame grows as
// it arrives, and half-read large frames may fill only half of the budget. They could still fill that half and
// deadlock. To prevent that, one link at a time has the overdraft: its frame counts only once it is whole.
// The limit can thus be passed by one large frame and one small one.
type Budget struct {
	limit, reserve int
	small, large   buffer.Account
	unfinished     int // the memory of large frames that are half read
	overdrawn      *Queues
	// scratch serves one link's read or write at a time.
	scratch []byte
}

// NewBudget returns a budget of limit bytes. Any goroutine that releases a frame then calls freed.
func NewBudget(limit int, freed func()) *Budget {
	b := &Budget{limit: limit, reserve: limit / 8}
	b.small.Freed, b.large.Freed = freed, freed
	return b
}

func (b *Budget) borrowScratch() []byte {
	if b.scratch == nil {
		b.scratch = make([]byte, buffer.ScratchSize)
	}
	return b.scratch
}

// Used returns the bytes that frames hold now.
func (b *Budget) Used() int { return b.small.Used() + b.large.Used() }

// committed is what a further large frame cannot have.
func (b *Budget) committed() int { return max(b.small.Used(), b.reserve) + b.large.Used() }

func (b *Budget) overdraft() int {
	if b.overdrawn == nil {
		return 0
	}
	return b.overdrawn.in.unfinished
}

// left is what remains of the limit.
func (b *Budget) left() int { return b.limit - (b.Used() - b.overdraft()) }

func (b *Budget) leftForSmall() int { return max(b.left(), b.reserve-b.small.Used()) }

func (b *Budget) leftForLarge() int {
	return min(b.limit-b.committed(), b.limit/2-b.unfinished) + b.overdraft()
}

// Need is what a link must have from its budget before it reads on.
type Need uint8

// The needs.
const (
	NeedsNothing Need = iota
	// NeedsMemory means that the budget is spent.
	NeedsMemory
	// NeedsRoom means that a large frame cannot grow, unless by [Queues.Overdraw].
	NeedsRoom
)

// Need says whether the budget lets the link read.
func (q *Queues) Need() Need {
	b, frame := q.limits.Budget, &q.in.assembler
	switch {
	case b.overdrawn == q || frame.HasRoom():
		return NeedsNothing
	case frame.Size() > smallFrame && buffer.Cost(frame.NextRoom()) > b.leftForLarge():
		return NeedsRoom
	case b.leftForSmall() <= 0:
		return NeedsMemory
	default:
		return NeedsNothing
	}
}

// Overdraw lets a link in the middle of a large frame read on, whatever that costs. Its owner must then
// read it for as long as it is [Queues.Overdrawn]. It reports false if the budget is spent, or if another
// link has the overdraft and holds more than would fit without.
func (q *Queues) Overdraw() bool {
	b := q.limits.Budget
	if q.in.assembler.Size() <= smallFrame || b.unfinished > b.limit/2 || b.committed() >= b.limit {
		return false
	}
	b.overdrawn = q
	return true
}

// Overdrawn reports whether the link has its budget's overdraft.
func (q *Queues) Overdrawn() bool { return q.limits.Budget.overdrawn == q }

// mayReadAhead reports whether the budget can bear whatever frames a full read turns out to hold.
func (q *Queues) mayReadAhead() bool {
	b := q.limits.Budget
	room := buffer.Cost(q.in.assembler.RoomAfter(buffer.ScratchSize))
	return b.overdrawn != q && room <= b.leftForLarge() && room+readAheadCost <= b.left()
}

// noteUnfinished tells the budget what the link's half-read frame holds now.
func (q *Queues) noteUnfinished() {
	b, frame, held := q.limits.Budget, &q.in.assembler, 0
	switch {
	case frame.Size() <= smallFrame && b.overdrawn == q:
		b.overdrawn = nil
	case frame.Size() > smallFrame && frame.Held() > 0:
		held = buffer.Cost(frame.Held())
	}
	b.unfinished += held - q.in.unfinished
	q.in.unfinished = held
}
