package channelcore

// keptCapacity is how many slots an empty queue keeps: enough for steady pipelining, little when idle.
const keptCapacity = 1024

// fifo is a queue that reuses its memory.
type fifo[T any] struct {
	slots []T
	head  int
}

func (q *fifo[T]) items() []T { return q.slots[q.head:] }

func (q *fifo[T]) len() int { return len(q.slots) - q.head }

func (q *fifo[T]) push(item T) {
	if len(q.slots) == cap(q.slots) && q.head > len(q.slots)/2 {
		kept := copy(q.slots, q.items())
		clear(q.slots[kept:])
		q.slots, q.head = q.slots[:kept], 0
	}
	q.slots = append(q.slots, item)
}

func (q *fifo[T]) pop() T {
	var none T
	item := q.slots[q.head]
	q.slots[q.head] = none
	if q.head++; q.head == len(q.slots) {
		q.slots, q.head = q.slots[:0], 0
		if cap(q.slots) > keptCapacity {
			q.slots = nil
		}
	}
	return item
}
