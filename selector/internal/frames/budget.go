package frames

import (
	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/internal/framing"
)

const (
	// smallFrame is the size of the largest small frame. A small frame gets all its memory at once, so it never waits
	// for memory while it holds some.
	smallFrame = buffer.ScratchSize
	// MediumFrame is the size of the largest medium frame. It is twice Kafka's default limit on a record batch.
	MediumFrame = 2 << 20
)

// readAheadCost is the most memory that the whole frames in one full read can take. The worst case is a read full of
// empty frames.
var readAheadCost = buffer.ScratchSize / framing.HeaderSize * buffer.Cost(0)

// Budget limits the memory of the frames that its links receive, from each frame's first byte to its last release. One
// goroutine owns the budget and its links.
//
// A frame is small, medium or large, by the length in its header. An eighth of the limit is reserved for small frames,
// and another eighth for medium frames. So larger frames can never block smaller ones.
//
// The buffers of medium and large frames grow as their bytes arrive. While partly read, such frames may together fill
// three quarters of the limit, and the large ones alone may fill half of it.
//
// Partly read frames could fill that room and deadlock, with none able to finish. To prevent that, one medium frame and
// one large frame at a time have the overdraft: permission to be read to the end, whatever that costs. Such a frame
// counts against the limit only once it is whole. So the limit can be exceeded by one frame of each of these two kinds.
type Budget struct {
	limit, reserve int
	small          buffer.Account
	medium, large  growing
	accounts       framing.Accounts
	pool           *Pool // nil outside a group
	// scratch serves one link's read or write at a time.
	scratch []byte
}

// growing accounts for one kind of frame whose buffer grows as it arrives: medium or large.
type growing struct {
	account    buffer.Account
	unfinished int     // the memory of the frames that are partly read
	overdrawn  *Queues // the link that has the overdraft, or nil
	loan       loan
}

// overdraft returns the memory of the frame that has the overdraft.
func (g *growing) overdraft() int {
	if g.overdrawn == nil {
		return 0
	}
	return g.overdrawn.in.unfinished
}

// counted returns the memory of all frames of the kind, and halfRead that of the partly read ones. Both leave out the
// frame that has the overdraft.
func (g *growing) counted() int  { return g.account.Used() - g.overdraft() }
func (g *growing) halfRead() int { return g.unfinished - g.overdraft() }

// NewBudget returns a budget of limit bytes. freed is called after a frame's last Release, on the goroutine that
// released it. It is not called after a Recycle.
func NewBudget(limit int, freed func()) *Budget {
	b := &Budget{limit: limit, reserve: limit / 8}
	b.small.Freed, b.medium.account.Freed, b.large.account.Freed = freed, freed, freed
	b.accounts = framing.Accounts{
		Small: &b.small, Medium: &b.medium.account, Large: &b.large.account, MediumSize: MediumFrame,
	}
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

// Reserve returns the size of each of the two reserves. As long as whole frames hold less than that, at least one
// partly read frame can make progress.
func (b *Budget) Reserve() int { return b.reserve }

// kindOf returns the accounts for a frame of the given size, or nil for a small frame.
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

// leftForSmall returns the memory that small frames may still take. Larger frames never count against their reserve.
func (b *Budget) leftForSmall() int {
	return b.limit - b.small.Used() - min(b.medium.counted()+b.large.counted(), b.limit-b.reserve)
}

// leftFor returns the memory that frames of a kind may still take. inAll is the room for all of them, which leaves the
// smaller kinds their reserves. halfRead is the room under the separate limits on partly read frames.
func (b *Budget) leftFor(kind *growing) (inAll, halfRead int) {
	inAll = b.limit - max(b.small.Used(), b.reserve)
	halfRead = b.limit/4*3 - b.medium.halfRead() - b.large.halfRead()
	if kind == &b.medium {
		return inAll - b.medium.counted() - min(b.large.counted(), b.limit-2*b.reserve), halfRead
	}
	return inAll - max(b.medium.counted(), b.reserve) - b.large.counted(), min(halfRead, b.limit/2-b.large.halfRead())
}

// roomFor returns the size of the largest buffer that a partly read frame of a kind may take.
func (b *Budget) roomFor(kind *growing) int {
	inAll, halfRead := b.leftFor(kind)
	return min(inAll, halfRead)
}

// Need is what a link must get from its budget before it can continue to read.
type Need uint8

// The needs.
const (
	NeedsNothing Need = iota
	// NeedsMemory means that the budget is used up.
	NeedsMemory
	// NeedsRoom means that the buffer of a medium or large frame has no room to grow. [Queues.Overdraw] can let it grow
	// anyway.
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

// MayOverdraw reports whether the link is reading a medium or large frame, and can have the overdraft of that kind. It
// cannot if the budget is used up. It also cannot if another link has the overdraft, and that link's frame would not
// fit in the budget without it.
func (q *Queues) MayOverdraw() bool {
	kind := q.in.kind
	if kind == nil {
		return false
	}
	inAll, halfRead := q.limits.Budget.leftFor(kind)
	return kind.overdraft() < inAll && kind.overdraft() <= halfRead
}

// Overdraw gives the link the overdraft, and reports whether it could. That requires [Queues.MayOverdraw] and, in a
// group, a loan from the [Pool]. The selector must then keep reading the link for as long as it is [Queues.Overdrawn].
func (q *Queues) Overdraw() bool {
	if !q.MayOverdraw() {
		return false
	}
	kind, pool := q.in.kind, q.limits.Budget.pool
	kind.overdrawn = nil // MayOverdraw has checked that the previous holder's frame fits without the overdraft.
	if pool != nil && !pool.borrow(&kind.loan, buffer.Cost(q.FrameSize())) {
		return false
	}
	kind.overdrawn = q
	return true
}

// Overdrawn reports whether the link has an overdraft.
func (q *Queues) Overdrawn() bool { return q.in.kind != nil && q.in.kind.overdrawn == q }

// mayReadAhead reports whether the budget has room for any frames that a read of the whole scratch buffer could bring.
// It checks the room for large frames. They have the least room, so whatever fits there also fits the other kinds.
func (q *Queues) mayReadAhead() bool {
	b := q.limits.Budget
	room := buffer.Cost(q.in.assembler.RoomAfter(buffer.ScratchSize))
	inAll, halfRead := b.leftFor(&b.large)
	return !q.Overdrawn() && room <= halfRead && room+readAheadCost <= inAll
}

// noteUnfinished tells the budget how much memory the link's partly read frame holds now.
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
