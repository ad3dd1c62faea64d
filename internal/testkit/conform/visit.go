package conform

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/klink/klink/transport"
)

func (e *End) asSelector(run func()) { e.pair.w.Call("the "+e.Name, "a visit", run) }

// prepared is how many layers have reported that they are ready.
func (e *End) prepared() int {
	if waiting := slices.IndexFunc(e.layers, func(g *guard) bool { return !g.ready }); waiting >= 0 {
		return waiting
	}
	return len(e.layers)
}

// topName names the highest layer whose Prepare has been called, whether or not that layer is ready.
func (e *End) topName() string { return e.layers[min(e.prepared(), len(e.layers)-1)].name }

func (e *End) want() (want transport.Interest) {
	if e.Ready() && !e.Muted {
		want |= transport.Read
	}
	if e.Ready() && e.Unwritten() > 0 {
		want |= transport.Write
	}
	return want
}

func (e *End) active() bool { return !e.Gone() && (!e.IdleOnceFlushed || !e.Flushed()) }

// due returns why a selector would visit the end now, or "".
func (e *End) due(now time.Time) string {
	switch ready := e.status.Socket & e.socket.ready(); {
	case !e.active():
		return ""
	case e.woken.Swap(false):
		return "Link.Wake is called"
	case e.status.Input:
		return "Status reports Input"
	case ready&transport.Read != 0:
		return "Status waits for Read on a socket that has input"
	case ready&transport.Write != 0:
		return "Status waits for Write on a socket that has room"
	case !e.status.Deadline.IsZero() && !now.Before(e.status.Deadline):
		return "Status has a Deadline that has passed"
	default:
		return ""
	}
}

// progress returns a number that grows whenever a visit moves bytes or makes a layer ready.
func (e *End) progress() int { return e.socket.moved + e.prepared() + e.written + e.received }

// visit prepares the channel, writes, and reads at most once. It reads only if Status gives a reason to, as a selector
// may do, or if forceRead is set. After a failure, it reads all the input that is left.
func (e *End) visit(now time.Time, forceRead bool) {
	c := e.channel
	e.asSelector(func() {
		events := e.status.Socket & e.socket.ready()
		c.Prepare(now)
		e.write()
		if status := c.Status(e.want()); !e.Muted && (forceRead || status.Input || status.Socket&events != 0) {
			e.read(now)
		}
		for c.Err() != nil && !e.Muted && e.read(now) { //nolint:revive // The condition does the reading.
		}
		e.status = c.Status(e.want())
	})
	if c.Err() == nil || e.Gone() {
		return
	}
	if e.Err = c.Err(); !e.MayFail {
		e.pair.w.Failf(e.pair.Blame, "the %s failed on a healthy connection: %v", e.Name, e.Err)
	}
	e.Close()
}

func (e *End) write() {
	for e.Unwritten() > 0 {
		n, err := e.channel.Write(slices.Clip(e.unwritten))
		if err != nil {
			return
		}
		e.unwritten, e.written = e.unwritten[n:], e.written+n
	}
}

// read reports whether there was input.
func (e *End) read(now time.Time) bool {
	n, err := e.channel.Read(e.scratch)
	if !bytes.HasPrefix(e.Other.unread, e.scratch[:n]) {
		e.pair.w.Failf(e.pair.Blame, "after %d good bytes, the %s read %d that are not what the %s wrote next",
			e.received, e.Name, n, e.Other.Name)
	}
	e.Other.unread, e.received = e.Other.unread[n:], e.received+n
	if errors.Is(err, io.EOF) {
		e.channel.Fail(err, now)
	}
	return err == nil
}
