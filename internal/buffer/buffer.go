// Package buffer lends byte buffers from pools that all links share, so that an idle link holds none.
package buffer

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

// A buffer of class n has 2^n bytes. Buffers above the largest class are too rare to be worth pooling.
const (
	smallestClass = 6  // 64 bytes
	largestClass  = 26 // 64 MiB
)

// ScratchSize is the size of a scratch buffer. Links share such a buffer, and each uses it for one read or write at a
// time.
const ScratchSize = 64 << 10

// abandoned is the flag that [Buffer.Abandon] sets in Buffer.sharers. When the last holder releases an abandoned
// buffer, sharers is set to uncounted. That is so large that no later release counts as the last.
const (
	abandoned = 1 << 30
	uncounted = abandoned | abandoned>>1
)

const releasedTooOften = "klink: a payload was released more often than it was retained"

var pools [largestClass + 1]sync.Pool

// Buffer is pooled memory with a reference count. Each reference is called a holder. Retain and Release do nothing on a
// nil Buffer.
type Buffer struct {
	// B is the content. It may be resliced or appended to, but must keep its underlying array.
	B       []byte
	account *Account
	// sharers counts the holders after the first, so that a buffer with only one costs no atomic write.
	sharers atomic.Int32
	onLoan  bool
}

func classOf(size int) int { return max(bits.Len(uint(max(size, 1)-1)), smallestClass) }

// Capacity returns the memory that [Get] lends for size bytes.
func Capacity(size int) int {
	if class := classOf(size); class <= largestClass {
		return 1 << class
	}
	return size
}

// Get returns an empty buffer with room for at least size bytes, and one holder.
func Get(size int) *Buffer {
	var b *Buffer
	if class := classOf(size); class <= largestClass {
		b, _ = pools[class].Get().(*Buffer)
	}
	if b == nil {
		b = &Buffer{B: make([]byte, 0, Capacity(size))}
	}
	b.lend()
	return b
}

func (b *Buffer) lend() {
	b.onLoan = true
	count(1)
}

// Retain adds a holder. Any goroutine may call it.
func (b *Buffer) Retain() {
	if b == nil {
		return
	}
	if !b.onLoan {
		panic("klink: a payload was retained after its release")
	}
	b.sharers.Add(1)
}

// AddHolders is Retain for n holders at once.
func (b *Buffer) AddHolders(n int) { b.sharers.Add(int32(n)) }

// RemoveHolders undoes AddHolders. The caller must remain a holder.
func (b *Buffer) RemoveHolders(n int) {
	if b != nil && n > 0 && b.sharers.Add(int32(-n)) < 0 {
		panic(releasedTooOften)
	}
}

// Release removes a holder. After the last one, the buffer returns to its pool. Any goroutine may call it.
func (b *Buffer) Release() {
	if b.drop() {
		b.uncharge()
		b.wipe()
		b.pool()
	}
}

// Abandon is Release for a buffer that another goroutine may still read, retain and release. The buffer never
// returns to a pool.
func (b *Buffer) Abandon() {
	if b != nil {
		b.sharers.Or(abandoned)
		b.drop()
	}
}

// drop removes a holder, and reports whether the buffer can now be reused.
func (b *Buffer) drop() (last bool) {
	if b == nil {
		return false
	}
	for sharers := b.sharers.Load(); sharers > 0; sharers = b.sharers.Load() {
		if sharers == abandoned && b.sharers.CompareAndSwap(abandoned, uncounted) {
			count(-1)
			b.uncharge()
			return false
		}
		if sharers != abandoned && b.sharers.CompareAndSwap(sharers, sharers-1) {
			return false
		}
	}
	if !b.onLoan {
		panic(releasedTooOften)
	}
	b.onLoan = false
	count(-1)
	return true
}

func (b *Buffer) wipe() {
	poison(b.B)
	b.B = b.B[:0]
}

func (b *Buffer) pool() {
	if class := classOf(cap(b.B)); class <= largestClass {
		pools[class].Put(b)
	}
}

// Grow returns a buffer with b's content and room for size bytes in all. The caller then holds that buffer instead of
// b.
func (b *Buffer) Grow(size int) *Buffer {
	if size <= cap(b.B) {
		return b
	}
	grown := b.account.Get(size)
	grown.B = append(grown.B, b.B...)
	b.Release()
	return grown
}

var lent *atomic.Int64

// Track starts counting the buffers on loan, for leak checks. Call it before the first Get.
func Track() *atomic.Int64 {
	lent = new(atomic.Int64)
	return lent
}

func count(delta int64) {
	if lent != nil {
		lent.Add(delta)
	}
}
