package buffer

const chunkSize = 64 << 10

// Chain is a first-in, first-out queue of bytes that may grow long. It keeps them in fixed-size chunks, so unlike a
// [Queue] it never moves them. The zero Chain is empty.
type Chain struct {
	chunks []*Buffer
	head   int // the offset of the oldest byte in the first chunk
	size   int
}

// Len returns the number of bytes held.
func (c *Chain) Len() int { return c.size }

// Held returns the memory that the chain holds.
func (c *Chain) Held() int { return len(c.chunks) * chunkSize }

// Append adds a copy of p.
func (c *Chain) Append(p []byte) {
	c.size += len(p)
	for len(p) > 0 {
		if len(c.chunks) == 0 || len(c.chunks[len(c.chunks)-1].B) == chunkSize {
			c.chunks = append(c.chunks, Get(chunkSize))
		}
		last := c.chunks[len(c.chunks)-1]
		n := min(len(p), chunkSize-len(last.B))
		last.B, p = append(last.B, p[:n]...), p[n:]
	}
}

// Take moves the oldest bytes into p, and returns how many.
func (c *Chain) Take(p []byte) int {
	n := 0
	for n < len(p) && len(c.chunks) > 0 {
		first := c.chunks[0]
		copied := copy(p[n:], first.B[c.head:])
		n, c.head = n+copied, c.head+copied
		if c.head == len(first.B) {
			first.Release()
			c.chunks[0] = nil
			c.chunks, c.head = c.chunks[1:], 0
		}
	}
	c.size -= n
	return n
}

// Reset drops the content.
func (c *Chain) Reset() {
	for _, chunk := range c.chunks {
		chunk.Release()
	}
	*c = Chain{}
}
