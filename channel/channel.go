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

// Channel owns a link's layers, state, timings and first error. It moves bytes, and does not split them into
// frames. No method blocks, and no two calls may overlap.
//
// The code that drives a channel owns the socket. On each visit it calls Prepare, then Write and Read as needed,
// and then Status, which says when the next visit is due. A panic in a layer ends the channel with an error.
type Channel struct {
	// The fields that every visit uses come first, so that they share few cache lines.
	state    State
	prepared int32 // how many layers are ready
	layers   []transport.Layer
	top      transport.Layer // the highest layer whose Prepare has been called; nil once closed
	// err is the first failure. If the state is still Ready, the input that came before it is being read.
	err *linkerr.Error
	// now is the time of the current visit, for Read and Write.
	now time.Time
	// protocol is nil once the peer is known to speak our protocol.
	protocol *protocolCheck
	// usualLayers backs layers, which saves most links an allocation.
	usualLayers [3]transport.Layer

	// stageBegan is nil once the set-up is over.
	stageBegan *time.Time
	addr       string
	wake       func()
	stage      linkerr.Stage
	timings    []Timing
	reason     error           // from which err was made
	lastPeer   *transport.Peer // set at the close
}

// New returns the channel of a link to addr. The first state is [Resolving] for a link that is dialled,
// [Connecting] for one that is dialled without a name lookup, and [Preparing] for one that was accepted.
// The channel has no layers until [Channel.Attach], and until then its state is at most Connecting.
func New(addr string, first State, now time.Time) *Channel {
	c := &Channel{addr: addr, stage: linkerr.StageDNS, stageBegan: &now, protocol: new(protocolCheck)}
	if first > Resolving {
		c.state, c.stage = Connecting, linkerr.StageTCP
	}
	if first > Connecting {
		c.protocol.loginRuledOut = true // Only a client can have left out its login.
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

// Attach builds the stack on a connected socket, and moves the channel to [Preparing]. It does nothing if the
// channel has a stack already, or is closed. The channel fills in link.Addr, and the functions that are nil.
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

// Prepare lets each layer do its work, from the bottom up, and stops at the first that is not ready. Once all are
// ready, it moves the channel to [Ready]. Call it at the start of every visit, also after that, since layers flush
// their output and renew sessions in it. A failure shows in [Channel.Err].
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

// moveTo is the one function that moves the state.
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
	if last := len(c.timings) - 1; last < 0 || c.timings[last].Stage != c.stage {
		c.timings = append(c.timings, Timing{Stage: c.stage})
	}
	c.timings[len(c.timings)-1].Duration += now.Sub(*c.stageBegan)
	*c.stageBegan = now
}

// Ready reports whether application bytes flow: the set-up is complete, and the link has not failed or been closed.
func (c *Channel) Ready() bool { return c.state == Ready && c.err == nil }

// Read returns at least one application byte, or an error. Until the set-up is complete, the error is
// [transport.ErrWouldBlock].
//
// The peer's close is an error that matches [io.EOF]. It leaves the channel open, because a peer that has stopped
// writing may still read: pass it to [Channel.Fail] to end the link. Any other failure closes the channel.
func (c *Channel) Read(p []byte) (n int, err error) {
	if c.state != Ready || len(p) == 0 {
		return 0, c.refusal()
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

// Write takes at least one application byte, or returns an error. Until the set-up is complete, the error is
// [transport.ErrWouldBlock]. The bytes have reached the socket once [Channel.Status] reports no Output.
func (c *Channel) Write(p []byte) (n int, err error) {
	if !c.Ready() || len(p) == 0 {
		return 0, c.refusal()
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

// State returns how far the link has come.
func (c *Channel) State() State { return c.state }

// Stage returns the step that the link is at, or was at when it was closed. After a failure it is the stage of
// [Channel.Err].
func (c *Channel) Stage() linkerr.Stage {
	if c.err != nil {
		return c.err.Stage
	}
	return c.stage
}

// Timings returns how long each stage of the set-up took. A stage that failed is the last.
func (c *Channel) Timings() []Timing { return slices.Clone(c.timings) }

// Peer returns what is known of the other end, also after the close.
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
