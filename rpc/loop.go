package rpc

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

// longestPoll is how long the loop sleeps if no link has a deadline.
const longestPoll = time.Hour

// loop is the state of a client's goroutine. This file opens and ends links, and exchange.go has their traffic.
type loop struct {
	settings
	sel       *selector.Selector
	formatter *kmsg.RequestFormatter
	links     map[string]*link
	// checkAt is no later than the earliest deadline of any link.
	checkAt time.Time
	// stopped is why the loop takes no more calls, or nil.
	stopped error
}

// run polls until the client is closed, and returns the error of closing the selector.
func (p *loop) run() error {
	for p.stopped == nil {
		got, err := p.sel.Poll(context.Background(), time.Until(p.checkAt))
		if err != nil {
			p.stop(fmt.Errorf("%w: %w", ErrClosed, err))
		}
		if p.stopped == nil {
			p.handle(got, time.Now())
		}
	}
	closeErr := p.sel.Close()
	// These polls run the functions that were posted before the close, and so fail their calls.
	for {
		if _, err := p.sel.Poll(context.Background(), 0); errors.Is(err, selector.ErrClosed) {
			return closeErr
		}
	}
}

func (p *loop) handle(got selector.Results, now time.Time) {
	for _, end := range got.Disconnected {
		p.links[end.ID].lost = true
	}
	for _, ready := range got.Ready {
		p.negotiate(p.links[ready.ID], now)
	}
	for _, send := range got.Sent {
		p.written(p.links[send.ID], now)
	}
	for _, receive := range got.Receives {
		p.receive(p.links[receive.ID], receive.Payload, now)
	}
	// The calls of FailedSends fail here too, since only the Disconnect has the reason.
	for _, end := range got.Disconnected {
		p.disconnected(p.links[end.ID], end, now)
	}
	if !now.Before(p.checkAt) {
		p.checkDeadlines(now)
	}
}

// accept queues a new call on the link to its broker.
func (p *loop) accept(c *call) {
	l, err := p.linkTo(c.addr)
	if err != nil {
		c.finish(nil, err)
		return
	}
	c.queued = l.waiting.PushBack(c)
	p.advance(l, time.Now())
}

// cancel finishes a call whose context has ended. If its request has been sent, the reply will be read and dropped.
func (p *loop) cancel(c *call) {
	reason := c.ctx.Err()
	if c.queued != nil {
		l := p.links[c.addr]
		l.waiting.Remove(c.queued)
		if c.queued = nil; l.failure != nil {
			reason = fmt.Errorf("%w, after the last link had failed: %w", reason, l.failure)
		}
	}
	c.finish(nil, reason)
}

// linkTo returns a link to addr that has not ended. It dials if there is none.
func (p *loop) linkTo(addr string) (*link, error) {
	switch last := p.links[addr]; {
	case p.stopped != nil:
		return nil, p.stopped
	case last == nil:
		if err := p.sel.Connect(addr, addr); err != nil {
			return nil, err
		}
		p.links[addr] = &link{addr: addr, waiting: list.New()}
	case last.state == ended:
		// Reconnect refuses after a failure such as a wrong password. A new call tries again all the same, and must
		// wait for the backoff like any other.
		end, failure := last.end, *last.end.Err
		failure.Retriable, end.Err = true, &failure
		if err := p.sel.Reconnect(end); err != nil {
			return nil, err
		}
		p.links[addr] = &link{addr: addr, waiting: last.waiting, fetchSession: last.fetchSession, failure: last.failure}
	}
	return p.links[addr], nil
}

// fail ends a link, unless it has ended already. Its calls fail when the selector reports the end.
func (p *loop) fail(l *link, reason *linkerr.Error) {
	if l.state < failing {
		l.state, l.failure = failing, reason.At(l.addr, linkerr.StageData)
		_ = p.sel.Fail(l.addr, l.failure) // It refuses only a link that is lost.
	}
}

// disconnected fails the calls in flight. The calls that wait pass to the next link only if this one took a call.
// Otherwise a peer that closes each link early could keep them waiting for ever.
func (p *loop) disconnected(l *link, end selector.Disconnect, now time.Time) {
	if l.state != failing {
		l.failure = end.Err
	}
	l.state, l.end, l.since = ended, end, now
	l.failInFlight(l.failure)
	if !l.tookCall {
		l.failWaiting(l.failure)
	}
	if l.waiting.Len() > 0 {
		if _, err := p.linkTo(l.addr); err != nil {
			l.failWaiting(err)
		}
	}
	p.watch(l)
}

// watch must follow each change that can bring a link's deadline forward.
func (p *loop) watch(l *link) {
	if deadline, ok := l.deadline(&p.settings); ok && deadline.Before(p.checkAt) {
		p.checkAt = deadline
	}
}

func (p *loop) checkDeadlines(now time.Time) {
	p.checkAt = now.Add(longestPoll)
	for _, l := range p.links {
		if deadline, ok := l.deadline(&p.settings); ok && !now.Before(deadline) {
			p.expire(l)
		} else {
			p.watch(l)
		}
	}
}

// expire acts on the cases of [link.deadline].
func (p *loop) expire(l *link) {
	switch {
	case l.state == ended:
		delete(p.links, l.addr)
	case len(l.awaited) > 0:
		oldest := l.awaited[0]
		p.fail(l, linkerr.Errorf(linkerr.Timeout, "no reply to %s after %v", kmsg.NameForKey(oldest.key), oldest.timeout))
	case len(l.unwritten) > 0:
		p.fail(l, linkerr.Errorf(linkerr.Timeout, "a request could not be written for %v", p.requestTimeout))
	default:
		_ = p.sel.CloseLink(l.addr) // No call is left to tell.
		l.state = ended
		delete(p.links, l.addr)
	}
}

// stop fails every call. Only the first reason counts.
func (p *loop) stop(reason error) {
	if p.stopped != nil {
		return
	}
	p.stopped = reason
	for _, l := range p.links {
		l.state = ended
		l.failInFlight(reason)
		l.failWaiting(reason)
	}
	clear(p.links)
}
