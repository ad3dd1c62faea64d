// Package buffer lends byte buffers from pools that all links share, so that an idle link holds none.
package buffer

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

// Sizes are powers of two. Above the largest class a buffer is too rare to be worth keeping.
const (
	smallestClass = 6  // 64 bytes
	largestClass  = 26 // 64 MiB
)

// ScratchSize is the buffer, shared between links, through which bytes pass that nobody keeps there.
const ScratchSize = 64 << 10

// abandoned is a flag in Buffer.sharers. When the last holder of such a buffer leaves, sharers becomes uncounted, which
// is so large that no later release is the last.
const (
	abandoned = 1 << 30
	uncounted = abandoned | abandoned>>1
)

var pools [largestClass + 1]sync.Pool

// Buffer is pooled memory with a count of its holders. Adding or taking away a holder of a nil Buffer does nothing.
type Buffer struct {
	// B is the content. It must not be made to point elsewhere.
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

// Release takes a holder away, and recycles the buffer after the last. Any goroutine may call it.
func (b *Buffer) Release() {
	if b.drop() {
		b.settle()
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

func (b *Buffer) drop() (last bool) {
	if b == nil {
		return false
	}
	for sharers := b.sharers.Load(); sharers > 0; sharers = b.sharers.Load() {
		if sharers == abandoned && b.sharers.CompareAndSwap(abandoned, uncounted) {
			count(-1)
			b.settle()
			return false
		}
		if sharers != abandoned && b.sharers.CompareAndSwap(sharers, sharers-1) {
			return false
		}
	}
	if !b.onLoan {
		panic("klink: a payload was released more often than it was retained")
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

// Grow returns a buffer with b's content and room for size bytes in all. It takes over the hold on b.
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
