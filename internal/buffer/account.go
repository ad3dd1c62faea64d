package buffer

import "sync/atomic"

const (
	// bookkeeping is charged for the Buffer struct and the pointers to it. For a small buffer they are larger than the
	// content.
	bookkeeping = 64
	// An account keeps spare buffers of size classes up to spareClass, and at most spareBytes of them. That is enough
	// for the small frames of a busy poll.
	spareClass = 12 // 4 KiB
	spareBytes = 512 << 10
)

// Account adds up the memory of the buffers that are charged to it. A buffer counts until its last release.
//
// One goroutine owns an account. Most small buffers are released on that goroutine with [Buffer.Recycle]. The account
// keeps those as spares, which needs neither an atomic write nor a sync.Pool.
type Account struct {
	// Freed, unless nil, is called after a buffer's last release, on the goroutine that released it. It is not called
	// after a [Buffer.Recycle]. Set it before the first Get.
	Freed func()

	charged  int64        // bytes charged, minus bytes recycled; only the owner uses it
	released atomic.Int64 // bytes released, on any goroutine

	spare     [spareClass + 1][]*Buffer
	spareCost int
}

// Cost returns what an account is charged for a buffer of size bytes.
func Cost(size int) int { return Capacity(size) + bookkeeping }

// Cost returns what an account is charged for b. A nil Buffer costs nothing.
func (b *Buffer) Cost() int {
	if b == nil {
		return 0
	}
	return cap(b.B) + bookkeeping
}

// Get is like the function [Get], and charges the buffer to a. If a is nil, nothing is charged.
func (a *Account) Get(size int) *Buffer {
	if a == nil {
		return Get(size)
	}
	var b *Buffer
	if class := classOf(size); class <= spareClass && len(a.spare[class]) > 0 {
		spare := a.spare[class]
		b, spare[len(spare)-1], a.spare[class] = spare[len(spare)-1], nil, spare[:len(spare)-1]
		a.spareCost -= b.Cost()
		b.lend()
	} else {
		b = Get(size)
	}
	b.account = a
	a.charged += int64(b.Cost())
	return b
}

// Used returns the memory of the buffers that are charged to a and not yet released.
func (a *Account) Used() int { return int(a.charged - a.released.Load()) }

// Recycle is a faster [Buffer.Release]. Only the goroutine that owns the buffer's account may call it.
func (b *Buffer) Recycle() {
	if !b.drop() {
		return
	}
	b.wipe()
	a := b.account
	if a == nil {
		b.pool()
		return
	}
	b.account = nil
	a.charged -= int64(b.Cost())
	if class := classOf(cap(b.B)); class <= spareClass && a.spareCost+b.Cost() <= spareBytes {
		a.spare[class] = append(a.spare[class], b)
		a.spareCost += b.Cost()
		return
	}
	b.pool()
}

func (b *Buffer) uncharge() {
	a := b.account
	if a == nil {
		return
	}
	b.account = nil
	a.released.Add(int64(b.Cost()))
	if a.Freed != nil {
		a.Freed()
	}
}
