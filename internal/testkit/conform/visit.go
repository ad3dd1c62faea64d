package conform

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/klink/klink/transport"
)

func (e *End) asSelector(run func()) { e.pair.w.Call("the "+e.Name, "a visit", run) }

// top is the highest layer that has been prepared, ready or not.
func (e *End) top() *guard { return e.layers[min(e.prepared, len(e.layers)-1)] }

func (e *End) want() (want transport.Interest) {
	if e.Ready() && !e.Muted {
		want |= transport.Read
	}
	if e.Ready() && e.Unwritten() > 0 {
		want |= transport.Write
	}
	return want
}

func (e *End) active() bool { return !e.Gone() && (!e.RestsOnceFlushed || !e.Flushed()) }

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

// progress grows with whatever a visit can achieve.
func (e *End) progress() int { return e.socket.moved + e.prepared + e.written + e.received }

// visit reads once at most, and only if Status gives it reason to, unless it insists. A selector may do the same.
func (e *End) visit(now time.Time, insist bool) {
	var err error
	e.asSelector(func() {
		if err = e.work(now, insist); err == nil {
			e.status = e.top().Status(e.want())
			return
		}
		for e.Ready() && !e.Muted && e.read() == nil { //nolint:revive // Frames that came before a failure count.
		}
		e.top().Peer()
	})
	if err == nil || e.Gone() {
		return
	}
	if e.Err = err; !e.MayFail {
		e.pair.w.Failf(e.pair.Blame, "the %s failed on a sound connection: %v", e.Name, err)
	}
	e.Close()
}

func (e *End) work(now time.Time, insist bool) error {
	events := e.status.Socket & e.socket.ready()
	for i, layer := range e.layers {
		ready, err := layer.Prepare(now)
		if i == e.prepared {
			layer.Stage()
		}
		if err != nil || !ready {
			return err
		}
		e.prepared = max(e.prepared, i+1)
	}
	if err := e.write(); !errors.Is(err, transport.ErrWouldBlock) && err != nil {
		return err
	}
	if status := e.top().Status(e.want()); !e.Muted && (insist || status.Input || status.Socket&events != 0) {
		if err := e.read(); !errors.Is(err, transport.ErrWouldBlock) {
			return err
		}
	}
	return nil
}

func (e *End) write() error {
	for e.Unwritten() > 0 {
		n, err := e.top().Write(slices.Clip(e.unwritten))
		if err != nil {
			return err
		}
		e.unwritten, e.written = e.unwritten[n:], e.written+n
	}
	return nil
}

func (e *End) read() error {
	n, err := e.top().Read(e.scratch)
	if !bytes.HasPrefix(e.Other.unread, e.scratch[:n]) {
		e.pair.w.Failf(e.pair.Blame, "after %d good bytes, the %s read %d that are not what the %s wrote next", e.received, e.Name, n, e.Other.Name)
	}
	e.Other.unread, e.received = e.Other.unread[n:], e.received+n
	return err
}
