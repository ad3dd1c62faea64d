package frames

import (
	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/internal/framing"
)

const (
	// smallFrame is the largest frame that gets all its memory at once, and so never waits while it holds some.
	smallFrame = buffer.ScratchSize
	// MediumFrame is the largest frame that does not count as large. Kafka's default limit on a batch is half that.
	MediumFrame = 2 << 20
)

// readAheadCost is the most that the whole frames in one full read can cost: that is if all are empty.
var readAheadCost = buffer.ScratchSize / framing.HeaderSize * buffer.Cost(0)

// Budget bounds the memory of the frames that its links receive, from their first byte to their last
// release. One goroutine owns it and its links.
//
// A frame is small, medium or large by the length in its header. An eighth of the limit is reserved for small frames
// and an eighth for medium ones, so that each kind flows whatever larger frames hold.
//
// Medium and large frames grow as they arrive. Half-read ones may fill three quarters of the limit, and the large among
// them one half. They could still fill that much and deadlock. To prevent that, one link at a time has the overdraft of
// each kind: its frame counts only once it is whole. The limit can thus be passed by one frame of each kind.
type Budget struct {
	limit, reserve int
	small          buffer.Account
	medium, large  growing
	accounts       framing.Accounts
	pool           *Pool // nil outside a group
	// scratch serves one link's read or write at a time.
	scratch []byte
}

// growing is the memory of one kind of frame that grows as it arrives.
type growing struct {
	account    buffer.Account
	unfinished int // the memory of those that are half read
	overdrawn  *Queues
	loan       loan
}

func (g *growing) overdraft() int {
	if g.overdrawn == nil {
		return 0
	}
	return g.overdrawn.in.unfinished
}

// counted and halfRead leave out the frame that has the overdraft.
func (g *growing) counted() int  { return g.account.Used() - g.overdraft() }
func (g *growing) halfRead() int { return g.unfinished - g.overdraft() }

// NewBudget returns a budget of limit bytes. Any goroutine that releases a frame then calls freed.
func NewBudget(limit int, freed func()) *Budget {
	b := &Budget{limit: limit, reserve: limit / 8}
	b.small.Freed, b.medium.account.Freed, b.large.account.Freed = freed, freed, freed
	b.accounts = framing.Accounts{Small: &b.small, Medium: &b.medium.account, Large: &b.large.account, MediumSize: MediumFrame}
	return b
}

func (b *Budget) borrowScratch() []byte {
	if b.scratch == nil {
		b.scratch = make([]byte, buffer.ScratchSize)
	}
	return b.scratch
}

// Used returns the bytes that frames hold now.
func (b *Budget) Used() int { return b.small.Used() + b.medium.account.Used() + b.large.account.Used() }

// Reserve returns the size of each reserve. While whole frames hold less than that, some half-read frame can go on.
func (b *Budget) Reserve() int { return b.reserve }

// kindOf returns nil for a small frame.
func (b *Budget) kindOf(size int) *growing {
	switch {
	case size <= smallFrame:
		return nil
	case size <= MediumFrame:
		return &b.medium
	default:
		return &b.large
	}
}

func (b *Budget) leftForSmall() int {
	return b.limit - b.small.Used() - min(b.medium.counted()+b.large.counted(), b.limit-b.reserve)
}

// leftFor returns what frames of a kind may still take: in all, and while they are half read.
func (b *Budget) leftFor(kind *growing) (inAll, halfRead int) {
	inAll = b.limit - max(b.small.Used(), b.reserve)
	halfRead = b.limit/4*3 - b.medium.halfRead() - b.large.halfRead()
	if kind == &b.medium {
		return inAll - b.medium.counted() - min(b.large.counted(), b.limit-2*b.reserve), halfRead
	}
	return inAll - max(b.medium.counted(), b.reserve) - b.large.counted(), min(halfRead, b.limit/2-b.large.halfRead())
}

// roomFor returns the largest buffer that a half-read frame of a kind may take.
func (b *Budget) roomFor(kind *growing) int {
	inAll, halfRead := b.leftFor(kind)
	return min(inAll, halfRead)
}

// Need is what a link must have from its budget before it reads on.
type Need uint8

// The needs.
const (
	NeedsNothing Need = iota
	// NeedsMemory means that the budget is spent.
	NeedsMemory
	// NeedsRoom means that a medium or large frame cannot grow, unless by [Queues.Overdraw].
	NeedsRoom
)

// Need says whether the budget lets the link read.
func (q *Queues) Need() Need {
	b, frame := q.limits.Budget, &q.in.assembler
	switch {
	case q.Overdrawn() || frame.HasRoom():
		return NeedsNothing
	case q.in.kind != nil && buffer.Cost(frame.NextRoom()) > b.roomFor(q.in.kind):
		return NeedsRoom
	case b.leftForSmall() <= 0:
		return NeedsMemory
	default:
		return NeedsNothing
	}
}

// FrameSize returns the length of the frame that is being read, or 0 until its header is whole.
func (q *Queues) FrameSize() int { return q.in.assembler.Size() }

// MayOverdraw reports whether the link is inside a medium or large frame, and can have the overdraft of that kind. It
// cannot if the budget is spent, or if another link has the overdraft and holds more than would fit without.
func (q *Queues) MayOverdraw() bool {
	kind := q.in.kind
	if kind == nil {
		return false
	}
	inAll, halfRead := q.limits.Budget.leftFor(kind)
	return kind.overdraft() < inAll && kind.overdraft() <= halfRead
}

// Overdraw lets the link read its frame to the end whatever that costs, and reports whether it did. That takes
// [Queues.MayOverdraw] and, in a group, a loan from the [Pool]. The link's owner must then read it for as long as it
// is [Queues.Overdrawn].
func (q *Queues) Overdraw() bool {
	if !q.MayOverdraw() {
		return false
	}
	kind, pool := q.in.kind, q.limits.Budget.pool
	kind.overdrawn = nil // The link that had it holds no more than fits without.
	if pool != nil && !pool.borrow(&kind.loan, buffer.Cost(q.FrameSize())) {
		return false
	}
	kind.overdrawn = q
	return true
}

// Overdrawn reports whether the link has an overdraft.
func (q *Queues) Overdrawn() bool { return q.in.kind != nil && q.in.kind.overdrawn == q }

// mayReadAhead reports whether the budget can bear whatever frames a full read turns out to hold. Large frames have the
// least room, so what fits there fits anywhere.
func (q *Queues) mayReadAhead() bool {
	b := q.limits.Budget
	room := buffer.Cost(q.in.assembler.RoomAfter(buffer.ScratchSize))
	inAll, halfRead := b.leftFor(&b.large)
	return !q.Overdrawn() && room <= halfRead && room+readAheadCost <= inAll
}

// noteUnfinished tells the budget what the link's half-read frame holds now.
func (q *Queues) noteUnfinished() {
	frame := &q.in.assembler
	kind := q.limits.Budget.kindOf(frame.Size())
	if last := q.in.kind; last != nil {
		last.unfinished -= q.in.unfinished
		if last != kind && last.overdrawn == q {
			last.overdrawn = nil
		}
	}
	q.in.kind, q.in.unfinished = kind, 0
	if kind != nil && frame.Held() > 0 {
		q.in.unfinished = buffer.Cost(frame.Held())
		kind.unfinished += q.in.unfinished
	}
}
