package buffer

// Queue is a first-in, first-out queue of bytes. It holds a buffer only while it has content. The zero Queue is empty.
type Queue struct {
	buf  *Buffer
	head int
}

// Len returns the number of bytes queued.
func (q *Queue) Len() int { return len(q.Bytes()) }

// Held returns the memory that the queue holds.
func (q *Queue) Held() int {
	if q.buf == nil {
		return 0
	}
	return cap(q.buf.B)
}

// Bytes returns the content, which is valid until the queue next changes.
func (q *Queue) Bytes() []byte {
	if q.buf == nil {
		return nil
	}
	return q.buf.B[q.head:]
}

// Reserve makes room for size more bytes, so that appending them does not move the content.
func (q *Queue) Reserve(size int) {
	if q.buf == nil || cap(q.buf.B)-len(q.buf.B) < size {
		q.move(q.Len() + size)
	}
}

// Space returns room for at least size more bytes. Call Commit after filling it.
func (q *Queue) Space(size int) []byte {
	q.Reserve(size)
	return q.buf.B[len(q.buf.B):cap(q.buf.B)]
}

// Commit adds the first n bytes of the last Space to the content.
func (q *Queue) Commit(n int) {
	q.buf.B = q.buf.B[:len(q.buf.B)+n]
	q.Consume(0)
}

// Append adds p to the content.
func (q *Queue) Append(p []byte) {
	if len(p) > 0 {
		q.Commit(copy(q.Space(len(p)), p))
	}
}

// Consume drops the first n bytes.
func (q *Queue) Consume(n int) {
	q.head += n
	if q.Len() == 0 {
		q.Reset()
	}
}

// Shrink moves the content to a smaller buffer, if it fills less than a quarter of its current one. Call it before a
// wait that may be long.
func (q *Queue) Shrink() {
	if q.buf != nil && cap(q.buf.B) > 4*max(q.Len(), 1<<smallestClass) {
		q.move(q.Len())
	}
}

// Reset drops the content.
func (q *Queue) Reset() {
	if q.buf != nil {
		q.buf.Release()
	}
	*q = Queue{}
}

func (q *Queue) move(size int) {
	moved := Get(size)
	moved.B = append(moved.B, q.Bytes()...)
	q.Reset()
	q.buf = moved
}
