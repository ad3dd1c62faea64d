package frames

import (
	"slices"
	"sync"
	"sync/atomic"
)

// Pool is the memory that the budgets of a group borrow for their overdrafts. Any goroutine may use it.
//
// A budget borrows a frame's whole cost before it gives that frame the overdraft. It repays the loan once it is within
// its own limit again. When the pool is used up, it still grants one more loan for each kind of frame. So a group can
// exceed its limit by one medium and one large frame, just as a single budget can.
type Pool struct {
	mu            sync.Mutex
	left          int
	medium, large borrowers
	waiting       atomic.Int32
}

// borrowers are the loans for one kind of frame.
type borrowers struct {
	queue []*loan // the loans that were refused and now wait, the oldest first
	// beyond is the one loan that was granted although it did not fit in the pool, or nil.
	beyond *loan
}

// loan is one budget's account with the pool, for one kind of frame. Only that budget's goroutine changes it.
type loan struct {
	among *borrowers
	wake  func()
	// size is what the loan took from the pool. It is zero for the loan in borrowers.beyond.
	size   int
	open   atomic.Bool
	queued bool
	// asked is set by a refusal, and cleared by [Budget.Settle].
	asked bool
}

// NewPool returns a pool of size bytes.
func NewPool(size int) *Pool { return &Pool{left: size} }

// Join makes the budget borrow its overdrafts from pool. wake is called, on any goroutine, when the budget should ask
// again for a loan that was refused.
func (b *Budget) Join(pool *Pool, wake func()) {
	b.pool = pool
	b.medium.loan.among, b.medium.loan.wake = &pool.medium, wake
	b.large.loan.among, b.large.loan.wake = &pool.large, wake
}

// InDebt reports whether the budget has a loan to repay. Any goroutine may call it.
func (b *Budget) InDebt() bool { return b.medium.loan.open.Load() || b.large.loan.open.Load() }

// PoolAwaited reports whether some budget of the group waits for a loan.
func (b *Budget) PoolAwaited() bool { return b.pool != nil && b.pool.waiting.Load() > 0 }

// Settle repays the loans that the budget no longer needs. It also stops waiting for any loan that the budget has not
// asked for since the last call. The selector of a budget that has joined a pool must call Settle before each wait.
func (b *Budget) Settle() {
	for _, kind := range [...]*growing{&b.medium, &b.large} {
		l := &kind.loan
		if l.open.Load() && kind.overdrawn == nil {
			if inAll, _ := b.leftFor(kind); inAll >= 0 || kind.account.Used() == 0 {
				b.pool.withdraw(l)
			}
		}
		if l.queued && !l.asked {
			b.pool.withdraw(l)
		}
		l.asked = false
	}
}

// Leave repays the budget's loans, and stops waiting for any.
func (b *Budget) Leave() {
	b.pool.withdraw(&b.medium.loan)
	b.pool.withdraw(&b.large.loan)
}

// borrow repays the loan, and then asks for a new one of size bytes. If that is refused, the loan waits in the queue.
func (p *Pool) borrow(l *loan, size int) (granted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	repaid := p.repay(l)
	isNext := len(l.among.queue) == 0 || l.among.queue[0] == l
	switch {
	case isNext && size <= p.left:
		p.left, l.size, granted = p.left-size, size, true
	case isNext && l.among.beyond == nil:
		l.among.beyond, granted = l, true
	}
	l.open.Store(granted)
	l.asked = !granted
	if p.setQueued(l, !granted) || repaid {
		p.wakeNext(l)
	}
	return granted
}

func (p *Pool) withdraw(l *loan) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.repay(l)
	p.setQueued(l, false)
	p.wakeNext(l)
}

func (p *Pool) repay(l *loan) (wasOpen bool) {
	p.left, l.size = p.left+l.size, 0
	if l.among.beyond == l {
		l.among.beyond = nil
	}
	return l.open.Swap(false)
}

// setQueued adds the loan to its queue or removes it, and reports whether it removed the loan.
func (p *Pool) setQueued(l *loan, queued bool) (left bool) {
	switch {
	case queued && !l.queued:
		l.among.queue = append(l.among.queue, l)
		p.waiting.Add(1)
	case !queued && l.queued:
		l.among.queue = slices.DeleteFunc(l.among.queue, func(other *loan) bool { return other == l })
		p.waiting.Add(-1)
		left = true
	}
	l.queued = queued
	return left
}

// wakeNext wakes the budget at the head of each queue, unless that budget's loan is the one that was just decided.
func (p *Pool) wakeNext(decided *loan) {
	for _, queue := range [...][]*loan{p.medium.queue, p.large.queue} {
		if len(queue) > 0 && queue[0] != decided {
			queue[0].wake()
		}
	}
}
