package sim

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/klink/klink/selector"
	"github.com/klink/klink/selector/internal/sim/simnet"
)

// app is a simulated application that owns a selector. Most of its polls have a long timeout, so a lost wake-up shows
// as a hang.
type app struct {
	*run
	name     string
	host     *simnet.Host
	options  selector.Options
	selector *selector.Selector
	ends     []*end
	// handle, if not nil, receives each payload. Otherwise payloads are forwarded or retained at random.
	handle func(payload []byte)

	tasks    []func()
	woken    bool // Wakeup has been called, and no Poll is known to have returned because of it
	polls    int
	stopping bool
}

func (r *run) startApp(host *simnet.Host, s *selector.Selector, options selector.Options) *app {
	a := &app{run: r, name: host.Name(), host: host, selector: s, options: options}
	r.seam.SetCloseWait(a.selector, longTimeout) // Only the goroutine of a host may use its poller.
	a.host.Start(a.loop)
	return a
}

// schedule makes the app call do between two polls.
func (a *app) schedule(do func()) {
	a.tasks, a.woken = append(a.tasks, do), true
	a.selector.Wakeup()
}

// schedule makes the end's app call do, either between two polls or through Post. For a server's end, do is dropped
// if the link is handed to another selector of the group first.
func (e *end) schedule(do func()) {
	a := e.app
	unlessMoved := func() {
		if e.app == a {
			do()
		}
	}
	if !a.posts {
		a.schedule(unlessMoved)
		return
	}
	err := a.selector.Post(func() {
		a.woken = true
		a.Seen["posted functions"]++
		unlessMoved()
	})
	must(err == nil || a.stopping, "the %s refuses a function: %v", a.name, err)
}

func (a *app) loop() {
	for {
		for ; len(a.tasks) > 0 && !a.stopping; a.tasks = a.tasks[1:] {
			a.tasks[0]()
		}
		if a.stopping {
			a.stop()
			return
		}
		for _, e := range a.ends {
			e.sendBacklog()
		}
		a.poll()
	}
}

func (a *app) poll() {
	timeout := time.Hour
	if a.oneIn(8) {
		timeout = pick(a.rand, 0, time.Millisecond)
	}
	start := a.net.Now()
	got, err := a.selector.Poll(context.Background(), timeout)
	succeed(err)
	took := a.net.Now() - start
	must(took <= timeout, "a Poll of the %s exceeds its timeout", a.name)
	if a.record(got) == 0 && took < timeout {
		must(a.woken, "a Poll of the %s returns early with nothing", a.name)
		a.woken = len(a.tasks) > 0
	}
	for _, received := range got.Receives {
		a.use(received)
	}
}

// record checks a poll's results, in the order of the fields of Results. It returns the number of results.
func (a *app) record(got selector.Results) (results int) {
	a.polls++
	note := func(id, what string, size int) *end {
		results++
		e := a.find(id)
		a.net.Note(e.name, what, size)
		return e
	}
	for _, event := range got.Connected {
		note(event.ID, "Connected", 0).onConnected()
	}
	for _, event := range got.Ready {
		note(event.ID, "Ready", 0).onReady()
	}
	for _, send := range got.Sent {
		note(send.ID, "Sent", len(send.Payload)).onSent(send.Payload)
	}
	for _, received := range got.Receives {
		note(received.ID, "Receive", len(received.Payload)).onReceive(received.Payload)
	}
	for _, send := range got.FailedSends {
		note(send.ID, "FailedSend", len(send.Payload)).onFailedSend(send.Payload)
	}
	for _, d := range got.Disconnected {
		must(d.Err != nil, "the %s's link %s is disconnected without a reason", a.name, d.ID)
		note(d.ID, "Disconnected: "+string(d.Err.Cause), 0).onDisconnected(d)
	}
	for _, e := range a.ends {
		must(e.failure == nil && !e.closed || e.returned == len(e.sends),
			"%s has ended without returning every send", e)
	}
	return results
}

func (a *app) find(id string) *end {
	for _, e := range a.ends {
		if e.id == id {
			return e
		}
	}
	panic("the " + a.name + " has a result for the unknown id " + id)
}

// use handles a received payload. It may keep the payload beyond the next poll, either by forwarding it back or by
// retaining it and releasing it later from outside the loop.
func (a *app) use(received selector.Receive) {
	e := a.find(received.ID)
	original := e.peer.sends[e.used].payload
	if e.used++; a.handle != nil {
		a.handle(received.Payload)
		return
	}
	if a != a.client && e.open() && a.oneIn(4) {
		e.sent(original, a.selector.Forward(e.id, received))
	}
	if a.tinyBudget && a.net.Now() < longestStorm && a.oneIn(3) {
		received.Retain()
		a.Seen["retained payloads"]++
		a.net.After(a.randomDelay(longestDelay), func() {
			must(bytes.Equal(received.Payload, original), "a payload that %s retained has changed", e)
			received.Release()
		})
	}
}

func (a *app) stop() {
	succeed(a.selector.Close())
	for _, e := range a.ends {
		e.closed = true
	}
	last, err := a.selector.Poll(context.Background(), time.Hour)
	if a.record(last) > 0 {
		succeed(err)
		_, err = a.selector.Poll(context.Background(), time.Hour)
	}
	must(errors.Is(err, selector.ErrClosed), "a Poll of the closed %s returns %v", a.name, err)
}
