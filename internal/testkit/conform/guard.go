package conform

import (
	"bytes"
	"errors"
	"time"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// maxRetries is how often one call of a layer may get ErrWouldBlock from the layer below. More counts as a busy wait.
const maxRetries = 1000

// guard wraps each layer. It checks what its layer returns, and how the layer above calls it.
type guard struct {
	w          *Watch
	conditions *Conditions
	layer      transport.Layer
	below      *guard // nil at the bottom
	height     int
	name       string

	ready, closed bool
	// blocked counts the ErrWouldBlock results during blockedIn, which is a call of the layer above.
	blocked   int
	blockedIn *call
	// told has the results that Status has returned during the current Status call of the layer above.
	told []transport.Status
}

// call runs a method of the layer, after it has checked that the layer above may call it now.
func (g *guard) call(method string, run func()) {
	switch caller := g.w.call.Load(); {
	case caller == nil:
		g.w.Failf(oneGoroutine, "%s of %s was called from another goroutine", method, g.name)
	case g.closed && method != "Peer" && method != "Stage":
		g.w.Failf(closesBelow, "%v called %s on the layer below, which was already closed", caller, method)
	}
	g.w.Call(g.name, method, run)
}

func (g *guard) Prepare(now time.Time) (ready bool, err error) {
	g.call("Prepare", func() { ready, err = g.layer.Prepare(now) })
	switch {
	case errors.Is(err, transport.ErrWouldBlock):
		g.w.Failf(prepareWaits, "Prepare of %s returned ErrWouldBlock", g.name)
	case g.ready && !ready && err == nil:
		g.w.Failf(staysReady, "%s was ready, and now is not", g.name)
	}
	g.ready = g.ready || ready && err == nil
	return ready, err
}

func (g *guard) Read(p []byte) (n int, err error) {
	if g.conditions.ShortIO || g.conditions.OneByteReads && g.below != nil {
		p = p[:min(len(p), 1)]
	}
	return g.transfer("Read", p, g.layer.Read)
}

func (g *guard) Write(p []byte) (int, error) {
	if g.conditions.ShortIO {
		p = p[:min(len(p), g.height+1)] // Less than the layer above took, so that its own write is short.
	}
	return g.transfer("Write", p, g.layer.Write)
}

// transfer runs a Read or a Write, and checks its result.
func (g *guard) transfer(method string, p []byte, readOrWrite func([]byte) (int, error)) (n int, err error) {
	if len(p) == 0 {
		g.w.Failf(bytesOrError, "%v called %s on the layer below with an empty p", g.w.call.Load(), method)
	}
	lent := p
	if g.conditions.WipeBuffers {
		lent = bytes.Clone(p)
		defer clear(lent)
	}
	g.call(method, func() { n, err = readOrWrite(lent) })
	switch {
	case n < 0 || n > len(p) || (n > 0) == (err != nil):
		g.w.Failf(bytesOrError, "%s of %s returned (%d, %v) for a p of %d bytes", method, g.name, n, err, len(p))
	case errors.Is(err, transport.ErrWouldBlock):
		g.countRetry(method)
	}
	switch {
	case !g.conditions.WipeBuffers:
	case method == "Read":
		copy(p, lent[:n])
	case !bytes.Equal(p, lent):
		g.w.Failf(BorrowsP, "Write of %s changed p", g.name)
	}
	return n, err
}

func (g *guard) countRetry(method string) {
	caller := g.w.call.Load()
	if caller != g.blockedIn {
		g.blocked, g.blockedIn = 0, caller
	}
	if g.blocked++; g.blocked > maxRetries {
		g.w.Failf(NeverBlocks, "%v keeps calling %s on the layer below, which would block", caller, method)
	}
}

func (g *guard) Status(want transport.Interest) (status transport.Status) {
	if g.below != nil {
		g.below.told = g.below.told[:0]
	}
	g.call("Status", func() { status = g.layer.Status(want) })
	if g.below != nil {
		g.checkPassedOn(status)
	}
	g.told = append(g.told, status)
	return status
}

// checkPassedOn checks that status includes the Status of the layer below. A layer may call that Status several times,
// and must then include at least one of the results.
func (g *guard) checkPassedOn(status transport.Status) {
	problem := "does not ask the layer below"
	for _, below := range g.below.told {
		switch {
		case below.Socket&^status.Socket != 0:
			problem = "drops the Socket interest of the layer below"
		case below.Input && !status.Input:
			problem = "drops the Input of the layer below"
		case below.Output && !status.Output:
			problem = "drops the Output of the layer below"
		case !below.Deadline.IsZero() && (status.Deadline.IsZero() || status.Deadline.After(below.Deadline)):
			problem = "drops or puts off the Deadline of the layer below"
		default:
			return
		}
	}
	g.w.Failf(statusBelow, "Status of %s %s", g.name, problem)
}

func (g *guard) Stage() (stage linkerr.Stage) {
	g.call("Stage", func() { stage = g.layer.Stage() })
	if stage == "" {
		g.w.Failf(namesStage, "Stage of %s is empty", g.name)
	}
	return stage
}

func (g *guard) Peer() (peer transport.Peer) {
	g.call("Peer", func() { peer = g.layer.Peer() })
	return peer
}

func (g *guard) Close() (err error) {
	g.call("Close", func() { err = g.layer.Close() })
	if g.closed = true; g.below != nil && !g.below.closed {
		g.w.Failf(closesBelow, "Close of %s left the layer below open", g.name)
	}
	return err
}
