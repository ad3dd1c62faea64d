package blocking

import (
	"cmp"
	"context"
	"net"
	"os"
	"time"

	"github.com/klink/klink/internal/buffer"
)

// renew returns once the session is renewed, or the link has failed. The renewal has a goroutine of its own,
// so that the write deadline holds whatever the mechanism does. The caller holds writing and mu.
func (c *Conn) renew() {
	go c.runRenewal(c.traffic.BeginRenewal())
	for c.traffic.Renewing() && c.writeErr == nil && !c.closed {
		if hasPassed(c.writeDeadline) {
			c.abortWrite(os.ErrDeadlineExceeded)
			return
		}
		c.wait(c.writeDeadline)
	}
}

func (c *Conn) runRenewal(correlationID int32) {
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	session, began := c.settings.Session, time.Now()
	last, err := converse(ctx, session, session.Renew(ctx, correlationID, began), c.exchangeAmidTraffic)
	c.mu.Lock()
	closed := c.closed
	c.mu.Unlock()
	if !closed {
		last.ReportRenewal(c.settings.Record.Renewed, time.Since(began), err)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return
	}
	if err == nil {
		c.adopt(last)
		c.renewAt, c.owed = last.NextRenewal(time.Now())
		err = c.traffic.EndRenewal()
	}
	if err != nil {
		c.abort(err)
	}
	c.changed.Broadcast()
}

// exchangeAmidTraffic reads for the reply itself whenever the application does not, and while the request is
// still being written: a broker takes nothing in until its earlier replies have gone.
func (c *Conn) exchangeAmidTraffic(request []byte) ([]byte, error) {
	scratch := buffer.Get(buffer.ScratchSize)
	defer scratch.Release()
	c.mu.Lock()
	defer c.mu.Unlock()
	written := false
	go func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.writeBelow(request)
		written = true
		c.changed.Broadcast()
	}()
	for {
		switch {
		case c.closed:
			return nil, net.ErrClosed
		case c.traffic.HasReply() && written:
			reply, _ := c.traffic.TakeReply()
			return reply, nil
		case c.traffic.HasReply() || c.reader != nobody:
			c.changed.Wait()
		case c.readErr != nil || c.writeErr != nil:
			return nil, cmp.Or(c.readErr, c.writeErr)
		default:
			_, _ = c.readBelow(scratch.B[:buffer.ScratchSize], theRenewal) // All is staged, and a renewal has no timeout.
		}
	}
}
