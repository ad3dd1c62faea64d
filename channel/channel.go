// Package channel is the state machine of one link. [Channel.Prepare] drives the link's layers through their
// set-up, and application bytes flow only once the channel is [Channel.Ready].
//
// A selector drives many channels, and a dialer's connection drives one. Most users therefore meet only [State],
// and call [Stack] to put layers in an order of their own. Use a [Channel] directly to run a stack from an event
// loop of your own, or to test a layer.
package channel

import (
	"slices"
	"time"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// Channel owns a link's layers, state, timings and first error. It transfers bytes, and does not split them into
// frames. No method blocks. A Channel is not safe for concurrent use.
//
// The code that drives a channel owns the socket, and works in visits. In each visit it calls Prepare, then Write and
// Read as needed, and then Status, which says when the next visit is due.
//
// A panic in a layer closes the channel with an error.
type Channel struct {
	// The fields that every visit uses come first, so that they share few cache lines.
	state    State
	prepared int32 // how many layers are ready
	layers   []transport.Layer
	top      transport.Layer // the highest layer whose Prepare has been called; nil once closed
	// err is the first failure. The state can still be Ready, so that the input received before it can be read.
	err *linkerr.Error
	// now is the time of the current visit, for Read and Write.
	now time.Time
	// protocol is nil once the peer is known to speak our protocol.
	protocol *protocolCheck
	// usualLayers is the backing array of layers, which saves most links an allocation.
	usualLayers [3]transport.Layer

	// stageBegan is when the current stage was last timed. It is nil once the set-up is over.
	stageBegan *time.Time
	addr       string
	wake       func()
	stage      linkerr.Stage
	timings    []Timing
	// usualTimings is the backing array of timings.
	usualTimings [4]Timing
	reason       error           // the original error, from which explain makes err
	lastPeer     *transport.Peer // saved by Close, for later calls of Peer
}

// New returns the channel of a link to addr. Pass as first:
//
//   - [Resolving] for a dialled link that needs a name lookup,
//   - [Connecting] for a dialled link that needs none,
//   - [Preparing] for an accepted link.
//
// The channel has no layers until [Channel.Attach]. Until then, an accepted link's state is Connecting.
func New(addr string, first State, now time.Time) *Channel {
	c := &Channel{addr: addr, stage: linkerr.StageDNS, stageBegan: &now, protocol: new(protocolCheck)}
	if first > Resolving {
		c.state, c.stage = Connecting, linkerr.StageTCP
	}
	if first > Connecting {
		c.protocol.loginRuledOut = true // An accepted link is a server's, and only a client logs in.
	}
	return c
}

// Resolved ends the name lookup: it moves the channel from [Resolving] to [Connecting].
func (c *Channel) Resolved(now time.Time) {
	if c.state == Resolving {
		c.moveTo(Connecting, now)
		c.stage = linkerr.StageTCP
	}
}

// Attach builds the stack on a connected socket, and moves the channel to [Preparing]. It does nothing if the channel
// already has a stack, or is closed. It sets link.Addr, and replaces each nil function of link with one that does
// nothing.
func (c *Channel) Attach(build Builder, socket transport.Socket, link transport.Link, now time.Time) {
	if c.Resolved(now); c.state != Connecting {
		return
	}
	if link.Wake == nil {
		link.Wake = func() {}
	}
	if link.Renewed == nil {
		link.Renewed = func(time.Duration, error) {}
	}
	if link.Queued == nil {
		link.Queued = func() func() { return func() {} }
	}
	link.Addr, c.wake, c.now = c.addr, link.Wake, now
	defer c.catchPanic(nil)
	c.layers = append(c.usualLayers[:0], build(socket, link)...)
	if len(c.layers) == 0 {
		c.Fail(linkerr.Errorf(linkerr.Config, "the builder made no layer").At(c.addr, linkerr.StageConfig), now)
		return
	}
	c.moveTo(Preparing, now)
	c.top, c.stage = c.layers[0], c.layers[0].Stage()
}

// Prepare lets each layer do its work, from the bottom up, and stops at the first layer that is not ready. Once all are
// ready, it moves the channel to [Ready]. [Channel.Err] reports any failure.
//
// Call Prepare at the start of every visit, even when the channel is ready. Layers use the call to flush their output
// and to renew (re-authenticate) their sessions.
func (c *Channel) Prepare(now time.Time) {
	if c.now = now; c.err != nil {
		return
	}
	defer c.catchPanic(nil)
	for i, layer := range c.layers {
		settingUp := i == int(c.prepared)
		if settingUp {
			c.top, c.stage = layer, layer.Stage()
		}
		ready, err := layer.Prepare(now)
		if err != nil {
			c.failKeepingInput(err)
			return
		}
		if settingUp {
			if !ready {
				return
			}
			c.prepared++
			c.timeStage(now)
		}
	}
	if c.state == Preparing {
		if c.top.Peer().SASL != nil {
			c.protocol.loginRuledOut = true
		}
		c.moveTo(Ready, now)
		c.stage = linkerr.StageData
	}
}

// moveTo makes every change of state after New. It also ends the timing of the current stage.
func (c *Channel) moveTo(state State, now time.Time) {
	if c.state < Ready {
		c.timeStage(now)
	}
	if c.state = state; state >= Ready {
		c.stageBegan = nil
	}
}

// timeStage adds the time since its last call to the current stage. Several layers may share a stage.
func (c *Channel) timeStage(now time.Time) {
	if c.timings == nil {
		c.timings = c.usualTimings[:0]
	}
	if last := len(c.timings) - 1; last < 0 || c.timings[last].Stage != c.stage {
		c.timings = append(c.timings, Timing{Stage: c.stage})
	}
	c.timings[len(c.timings)-1].Duration += now.Sub(*c.stageBegan)
	*c.stageBegan = now
}

// Ready reports whether the set-up is complete, and the link has neither failed nor been closed.
func (c *Channel) Ready() bool { return c.state == Ready && c.err == nil }

// Read returns at least one application byte, or an error. The error is [transport.ErrWouldBlock] if there is no input
// now, or the set-up is not complete.
//
// If the peer has closed its end, the error matches [io.EOF]. The channel then stays open, because a peer that has
// stopped writing may still read. To end the link, pass the error to [Channel.Fail]. Any other failure closes the
// channel.
func (c *Channel) Read(p []byte) (n int, err error) {
	if c.state != Ready || len(p) == 0 {
		return 0, c.notReadyError()
	}
	defer c.catchPanic(&err)
	if n, err = c.top.Read(p); err == nil && c.protocol != nil {
		if err = c.protocol.received(p[:n]); err == nil && c.protocol.finished() {
			c.protocol = nil
		}
	}
	if err != nil {
		return 0, c.readFailed(err)
	}
	return n, nil
}

// Write accepts at least one application byte, or returns an error. The error is [transport.ErrWouldBlock] if the
// layers cannot accept a byte now, or the set-up is not complete. The accepted bytes have reached the socket once
// [Channel.Status] reports no Output.
func (c *Channel) Write(p []byte) (n int, err error) {
	if !c.Ready() || len(p) == 0 {
		return 0, c.notReadyError()
	}
	defer c.catchPanic(&err)
	if n, err = c.top.Write(p); err != nil {
		return 0, c.writeFailed(err)
	}
	if c.protocol != nil {
		c.protocol.sent(p[:n], c.now)
	}
	return n, nil
}

// Status says what the channel waits for, given what the application wants to do.
func (c *Channel) Status(want transport.Interest) transport.Status {
	switch {
	case c.top == nil:
		return transport.Status{}
	case c.err != nil:
		return transport.Status{Input: want&transport.Read != 0}
	case c.state != Ready:
		want = 0
	}
	defer c.catchPanic(nil)
	return c.top.Status(want)
}

// State returns the channel's current state.
func (c *Channel) State() State { return c.state }

// Stage returns the link's current stage, or the stage at which it was closed. After a failure it returns the stage of
// [Channel.Err].
func (c *Channel) Stage() linkerr.Stage {
	if c.err != nil {
		return c.err.Stage
	}
	return c.stage
}

// Timings returns how long each stage of the set-up took, in order. If a stage failed, it is the last entry.
func (c *Channel) Timings() []Timing { return slices.Clone(c.timings) }

// Peer returns what is known about the other end. It still works after Close.
func (c *Channel) Peer() (peer transport.Peer) {
	peer.Addr = c.addr
	switch {
	case c.lastPeer != nil:
		return *c.lastPeer
	case c.top == nil:
		return peer
	}
	defer c.catchPanic(nil)
	return c.top.Peer()
}
