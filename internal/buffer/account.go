package buffer

import "sync/atomic"

// Account adds up the memory of the buffers that are charged to it, until their last release.
type Account struct {
	used atomic.Int64
	// Freed, if set before the first charge, is called after each release, on the goroutine that made it.
	Freed func()
}

// bookkeeping covers a Buffer and the pointers to it, which outweigh the content of a small one.
const bookkeeping = 64

// Cost returns what an account is charged for a buffer of size bytes.
func Cost(size int) int { return Capacity(size) + bookkeeping }

// Get is the package's [Get], charged to a. A nil account charges nobody.
func (a *Account) Get(size int) *Buffer {
	b := Get(size)
	if a != nil {
		b.account = a
		a.used.Add(int64(Cost(cap(b.B))))
	}
	return b
}

// Used returns the bytes on loan.
func (a *Account) Used() int { return int(a.used.Load()) }

func (b *Buffer) settle() {
	a := b.account
	if a == nil {
		return
	}
	b.account = nil
	a.used.Add(-int64(Cost(cap(b.B))))
	if a.Freed != nil {
		a.Freed()
	}
}
