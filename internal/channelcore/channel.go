// Package channelcore is one link: the state machine that prepares its stack, and the frames that then flow.
// A selector drives each [Channel].
package channelcore

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// Limits bound what a channel holds. The numbers must be positive.
type Limits struct {
	// FrameSize is the largest payload that the channel receives.
	FrameSize int
	// Sends is how many sends it holds at a time.
	Sends int
	// Budget is shared with other channels.
	Budget *Budget
}

// Channel is one link. One goroutine owns it, and no method blocks.
//
// A failure moves it to [channel.Closed] and shows in [Channel.Err]. Frames that arrived whole can still be
// taken then, and unfinished sends are handed back. While such frames wait for the budget, the sends come
// back first, and the channel stays [channel.Ready].
type Channel struct {
	// What each frame needs comes first, so that it shares few cache lines.
	state    channel.State
	prepared int // how many layers are ready
	layers   []transport.Layer
	// usualLayers spares most links an allocation for layers.
	usualLayers [3]transport.Layer
	top         transport.Layer // the highest layer that has been prepared, ready or not
	// failing is a failure that waits until the frames before it have been read.
	failing error
	// lastProgress is when the stage before this one ended or, once ready, application bytes last moved.
	lastProgress time.Time

	limits Limits
	in     inbox
	out    outbox
	guess  framing.LoginGuess

	addr     string
	timings  []channel.Timing
	err      *linkerr.Error
	lastPeer *transport.Peer
}

// Init starts a channel in the state [channel.Resolving]. It must not be copied afterwards.
func (c *Channel) Init(addr string, limits Limits, now time.Time) {
	*c = Channel{addr: addr, limits: limits, lastProgress: now}
	c.in.assembler = framing.Assembler{AtOnce: smallFrame, Small: &limits.Budget.small, Large: &limits.Budget.large}
}

// Resolved moves the channel from [channel.Resolving] to [channel.Connecting].
func (c *Channel) Resolved(now time.Time) {
	if c.state == channel.Resolving {
		c.advance(channel.Connecting, now)
	}
}

// Attach gives the channel its stack and moves it to [channel.Preparing]. A channel that comes here straight
// from [channel.Resolving] is an accepted one. One that is past [channel.Connecting] only closes the layers.
func (c *Channel) Attach(layers []transport.Layer, now time.Time) {
	if len(layers) == 0 {
		c.Fail(linkerr.Errorf(linkerr.Config, "the builder made no layer").At(c.addr, linkerr.StageConfig), now)
		return
	}
	if c.state > channel.Connecting {
		_ = layers[len(layers)-1].Close() // They never carried a byte.
		return
	}
	if c.state == channel.Resolving {
		c.state = channel.Connecting
		c.guess.Dismiss()
	}
	c.layers, c.top = append(c.usualLayers[:0], layers...), layers[0]
	c.advance(channel.Preparing, now)
}

// Prepare drives the stack from the bottom up, and moves the channel to [channel.Ready] once every layer is.
// Call it at each visit, also after that.
func (c *Channel) Prepare(now time.Time) {
	if c.failing != nil {
		c.failAfterReading(c.failing, now)
		return
	}
	for i, layer := range c.layers {
		if i == c.prepared {
			c.top = layer
		}
		ready, err := layer.Prepare(now)
		switch {
		case err != nil:
			c.failAfterReading(err, now)
			return
		case i < c.prepared:
		case !ready:
			return
		default:
			c.prepared++
			c.timeStage(now)
		}
	}
	if c.state == channel.Preparing {
		if c.top.Peer().SASL != nil {
			c.guess.Dismiss()
		}
		c.advance(channel.Ready, now)
	}
}

// advance is the one function that moves the state.
func (c *Channel) advance(to channel.State, now time.Time) {
	if c.state < channel.Ready {
		c.timeStage(now)
	}
	c.state = to
}

// timeStage ends the current stage's time. A layer that shares its stage with the one below adds to it.
func (c *Channel) timeStage(now time.Time) {
	if last := len(c.timings) - 1; last < 0 || c.timings[last].Stage != c.Stage() {
		c.timings = append(c.timings, channel.Timing{Stage: c.Stage()})
	}
	c.timings[len(c.timings)-1].Duration += now.Sub(c.lastProgress)
	c.lastProgress = now
}

// State returns how far the link has come.
func (c *Channel) State() channel.State { return c.state }

func (c *Channel) working() bool { return c.state == channel.Ready && c.failing == nil }

// Stage returns the step that an open link is at.
func (c *Channel) Stage() linkerr.Stage {
	switch c.state {
	case channel.Resolving:
		return linkerr.StageDNS
	case channel.Connecting:
		return linkerr.StageTCP
	case channel.Preparing:
		return c.top.Stage()
	default:
		return linkerr.StageData
	}
}

// Timings returns how long each stage of the set-up took, with the one that failed, if any, last.
func (c *Channel) Timings() []channel.Timing { return slices.Clone(c.timings) }

// LastActive returns when a ready link last moved application bytes, or else when it turned ready.
func (c *Channel) LastActive() time.Time { return c.lastProgress }

// Peer returns what is known of the other end, also after a failure.
func (c *Channel) Peer() transport.Peer {
	switch {
	case c.lastPeer != nil:
		return *c.lastPeer
	case c.top != nil:
		return c.top.Peer()
	default:
		return transport.Peer{Addr: c.addr}
	}
}

// Status says what the channel waits for, given whether its owner wants frames.
func (c *Channel) Status(reading bool) transport.Status {
	if c.top == nil {
		return transport.Status{}
	}
	if c.failing != nil {
		return transport.Status{Input: reading}
	}
	var want transport.Interest
	if c.state == channel.Ready && reading && !c.in.ended {
		want |= transport.Read
	}
	if c.state == channel.Ready && c.out.unwritten() {
		want |= transport.Write
	}
	return c.top.Status(want)
}

// Err returns why the channel failed, or nil.
func (c *Channel) Err() *linkerr.Error { return c.err }

// Fail closes the channel for the given reason. The first reason stays.
func (c *Channel) Fail(reason error, now time.Time) {
	if c.state == channel.Closed {
		return
	}
	if c.in.assembler.Partial() {
		c.guess.Dismiss()
	}
	if errors.Is(reason, io.EOF) && !errors.As(reason, new(*linkerr.Error)) {
		reason = c.explainEOF()
	}
	failure := linkerr.From(reason, linkerr.Closed).At(c.addr, c.Stage())
	c.err = c.guess.Explain(failure, now)
	peer := c.Peer()
	c.lastPeer = &peer
	_ = c.Close(now) // The failure is the news, not what closing a broken link says.
}

func (c *Channel) explainEOF() error {
	if c.in.assembler.Partial() {
		return linkerr.Errorf(linkerr.Closed, "the peer closed the link inside a frame: %w", io.ErrUnexpectedEOF)
	}
	return linkerr.Errorf(linkerr.Closed, "the peer closed the link: %w", io.EOF)
}

// Close closes the stack. It leaves the socket to its owner.
func (c *Channel) Close(now time.Time) error {
	if c.state == channel.Closed {
		return nil
	}
	c.advance(channel.Closed, now)
	c.dropUnfinished()
	if len(c.layers) == 0 {
		return nil
	}
	highest := c.layers[len(c.layers)-1]
	clear(c.layers)
	c.layers, c.top = nil, nil
	return highest.Close()
}
