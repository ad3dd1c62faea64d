// Package rpc sends Kafka requests and returns their replies, for any number of goroutines.
//
//	client, err := rpc.NewClient(config)
//	defer client.Close()
//	reply, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client.Broker("broker-1:9093"))
//
// A client connects on demand, negotiates versions, pipelines requests and backs off after failures. It never sends a
// request twice. If an error matches [ErrNotSent], it is safe for the caller to send the request again.
//
// This is not a full Kafka client. The caller handles topics, leaders, groups and the error codes in replies.
package rpc

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/observe"
	"github.com/klink/klink/selector"
)

// Client keeps at most one link to each broker, and runs all its links on one goroutine. Create one with [NewClient].
// Any goroutine may call its methods, but the Trace hooks and the Logger of its [klink.Config] must not.
type Client struct {
	// loop belongs to the client's goroutine. Other goroutines reach it through sel.Post.
	loop *loop
	sel  *selector.Selector
	// done is closed when that goroutine ends. closeErr is set before that.
	done     chan struct{}
	closeErr error
}

// NewClient checks the settings as [klink.NewSelector] does, and opens no link yet. It ignores MaxQueuedSends
// and OneFramePerPoll. The caller must close the client.
func NewClient(config klink.Config, options ...Option) (*Client, error) {
	settings, err := newSettings(config.Options, options)
	if err != nil {
		return nil, err
	}
	// The selector would end a link as idle while a request waits for its reply, so the loop ends idle links itself.
	config.IdleTimeout, config.MaxQueuedSends, config.OneFramePerPoll = -1, math.MaxInt32, false
	sel, err := klink.NewSelector(config)
	if err != nil {
		return nil, err
	}
	formatter := kmsg.NewRequestFormatter(kmsg.FormatterClientID(cmp.Or(config.ClientID, "klink")))
	c := &Client{
		loop: &loop{settings: settings, sel: sel, formatter: formatter, links: map[string]*link{}},
		sel:  sel, done: make(chan struct{}),
	}
	go func() {
		defer close(c.done)
		c.closeErr = c.loop.run()
	}()
	return c, nil
}

// Broker returns a requestor for the broker at addr, a host:port. Pass it to the RequestWith method of any kmsg
// request. Broker itself does no I/O.
//
// A request is sent in the newest version that both kmsg and the broker support, and that has the fields which the
// caller filled in. If the request's Version is above zero, no newer version is used.
//
// The client does not change the request, and does not read it after the call returns, so goroutines may share one. The
// caller may keep the reply.
//
// A Produce with acks=0 returns an empty reply once the request has been written to the socket.
func (c *Client) Broker(addr string) kmsg.Requestor { return broker{c, addr} }

// Close fails the unfinished calls with [ErrClosed], and closes every link. A Produce with acks=0 that has already
// returned is still delivered, and Close may wait for that: see [selector.Selector.Close]. Later calls of Close
// return the same result.
func (c *Client) Close() error {
	if c.loop == nil {
		return nil
	}
	_ = c.sel.Post(func() { c.loop.stop(ErrClosed) }) // It fails only if the loop has stopped already.
	<-c.done
	return c.closeErr
}

// Stats returns the counts over all links.
func (c *Client) Stats() observe.Stats {
	if c.loop == nil {
		return observe.Stats{}
	}
	return c.sel.Stats()
}

// LinkStats returns the counts of each open link. A link's id is its broker's address.
func (c *Client) LinkStats() []observe.LinkStats {
	if c.loop == nil {
		return nil
	}
	return c.sel.LinkStats()
}

type broker struct {
	client *Client
	addr   string
}

// Request implements [kmsg.Requestor].
func (b broker) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	loop, sel := b.client.loop, b.client.sel
	c := &call{ctx: ctx, addr: b.addr, request: request, done: make(chan struct{})}
	switch {
	case loop == nil:
		return nil, c.explain(errors.New("the client is not from NewClient"))
	case isNil(request):
		return nil, c.explain(errors.New("the request is nil"))
	case ctx.Err() != nil:
		return nil, c.explain(ctx.Err())
	case sel.Post(func() { loop.accept(c) }) != nil:
		return nil, c.explain(ErrClosed)
	}
	select {
	case <-c.done:
	case <-ctx.Done():
		// Only the loop knows whether the request has been sent. If Post fails, the loop has finished every call.
		_ = sel.Post(func() { loop.cancel(c) })
		<-c.done
	}
	if c.err != nil {
		return nil, c.explain(c.err)
	}
	return b.decode(c)
}

// decode runs on the caller's goroutine, so that decoding a large reply delays no other call.
func (b broker) decode(c *call) (kmsg.Response, error) {
	loop, sel := b.client.loop, b.client.sel
	if failure := c.decode(); failure != nil {
		_ = sel.Post(func() { loop.fail(c.link, failure) }) // After Close there is no link to end.
		return nil, c.explain(failure)
	}
	if throttle := throttleOf(c.response); throttle > 0 {
		_ = sel.Post(func() { c.link.throttle(throttle) })
	}
	return c.response, nil
}
