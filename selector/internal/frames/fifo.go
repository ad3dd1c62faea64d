package frames

import "slices"

// keptCapacity is the largest capacity that an empty queue keeps. It is enough for steady pipelining, and limits the
// memory of an idle link.
const keptCapacity = 1024

// fifo is a queue that reuses its memory. It must not be copied.
type fifo[T any] struct {
	slots []T
	head  int
	// first is the initial storage of slots. Most links never need more, and it lies next to their other state in
	// memory.
	first [1]T
}

func (q *fifo[T]) items() []T { return q.slots[q.head:] }

func (q *fifo[T]) len() int { return len(q.slots) - q.head }

func (q *fifo[T]) push(item T) {
	if len(q.slots) == cap(q.slots) {
		q.makeRoom()
	}
	q.slots = append(q.slots, item)
}

func (q *fifo[T]) makeRoom() {
	switch {
	case q.slots == nil:
		q.slots = q.first[:0]
	case q.head > len(q.slots)/2:
		kept := copy(q.slots, q.items())
		clear(q.slots[kept:])
		q.slots, q.head = q.slots[:kept], 0
	default:
		q.slots = slices.Grow(q.slots, 1)
		clear(q.first[:])
	}
}

// drop removes the n oldest items.
func (q *fifo[T]) drop(n int) {
	clear(q.items()[:n])
	if q.head += n; q.head == len(q.slots) {
		q.slots, q.head = q.slots[:0], 0
		if cap(q.slots) > keptCapacity {
			q.slots = nil
		}
	}
}
