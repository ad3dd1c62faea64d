package buffer

import "sync/atomic"

const (
	// bookkeeping covers a Buffer and the pointers to it, which outweigh the content of a small one.
	bookkeeping = 64
	// An account keeps spare buffers up to spareClass, and spareBytes of them: a busy poll's small frames.
	spareClass = 12 // 4 KiB
	spareBytes = 512 << 10
)

// Account adds up the memory of the buffers that are charged to it, until their last release. One goroutine
// owns it. Most small buffers come back on that goroutine, and then cost neither an atomic write nor a pool.
type Account struct {
	// Freed, if set before the first charge, is called after each release that is not a [Buffer.Recycle],
	// on the goroutine that made it.
	Freed func()

	charged  int64        // less what was recycled
	released atomic.Int64 // on any goroutine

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

// Get is the package's [Get], charged to a. A nil account charges nobody.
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

// Used returns the bytes on loan.
func (a *Account) Used() int { return int(a.charged - a.released.Load()) }

// Recycle is [Buffer.Release] on the goroutine that owns the buffer's account.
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

func (b *Buffer) settle() {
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
