package rpc

// Held returns how many addresses the client has state for, and how many calls wait for a link.
func (c *Client) Held() (addrs, waiting int) {
	done := make(chan struct{})
	if c.sel.Post(func() {
		defer close(done)
		addrs = len(c.loop.links)
		for _, l := range c.loop.links {
			waiting += l.waiting.Len()
		}
	}) == nil {
		<-done
	}
	return addrs, waiting
}
