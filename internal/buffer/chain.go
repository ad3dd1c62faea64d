package buffer

const linkSize = 64 << 10

// Chain is a first-in, first-out run of bytes that may grow long: unlike a [Queue], it never moves them.
// The zero Chain is empty.
type Chain struct {
	links []*Buffer
	head  int // of the first link
	size  int
}

// Len returns the number of bytes held.
func (c *Chain) Len() int { return c.size }

// Held returns the memory that the chain holds.
func (c *Chain) Held() int { return len(c.links) * linkSize }

// Append adds a copy of p.
func (c *Chain) Append(p []byte) {
	c.size += len(p)
	for len(p) > 0 {
		if len(c.links) == 0 || len(c.links[len(c.links)-1].B) == linkSize {
			c.links = append(c.links, Get(linkSize))
		}
		last := c.links[len(c.links)-1]
		n := min(len(p), linkSize-len(last.B))
		last.B, p = append(last.B, p[:n]...), p[n:]
	}
}

// Take moves the oldest bytes into p, and returns how many.
func (c *Chain) Take(p []byte) int {
	n := 0
	for n < len(p) && len(c.links) > 0 {
		first := c.links[0]
		copied := copy(p[n:], first.B[c.head:])
		n, c.head = n+copied, c.head+copied
		if c.head == len(first.B) {
			first.Release()
			c.links[0] = nil
			c.links, c.head = c.links[1:], 0
		}
	}
	c.size -= n
	return n
}

// Reset drops the content.
func (c *Chain) Reset() {
	for _, link := range c.links {
		link.Release()
	}
	*c = Chain{}
}
