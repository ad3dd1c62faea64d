package sim

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/klink/klink/selector"
	"github.com/klink/klink/selector/internal/sim/simnet"
)

// app is a program that owns a selector. It spends its time in long polls, so that a lost wake-up is a hang.
type app struct {
	*run
	name     string
	host     *simnet.Host
	options  selector.Options
	selector *selector.Selector
	ends     []*end
	// handle, unless nil, gets each payload in place of the usual random uses.
	handle func(payload []byte)

	orders   []func()
	woken    bool // Wakeup has been called, and no Poll is known to have used it up
	polls    int
	stopping bool
}

func (r *run) startApp(host *simnet.Host, s *selector.Selector, options selector.Options) *app {
	a := &app{run: r, name: host.Name(), host: host, selector: s, options: options}
	r.seam.SetCloseWait(a.selector, patient) // Only the goroutine of a host may use its poller.
	a.host.Start(a.loop)
	return a
}

// order has the app do something between two polls.
func (a *app) order(do func()) {
	a.orders, a.woken = append(a.orders, do), true
	a.selector.Wakeup()
}

// order has the end's app do something with it, between two polls or as a posted function. An order for a server's
// end is dropped if another selector of the group gets the link meanwhile.
func (e *end) order(do func()) {
	a := e.app
	unlessMoved := func() {
		if e.app == a {
			do()
		}
	}
	if !a.posts {
		a.order(unlessMoved)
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
		for ; len(a.orders) > 0 && !a.stopping; a.orders = a.orders[1:] {
			a.orders[0]()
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
	must(took <= timeout, "a Poll of the %s overstays its timeout", a.name)
	if a.record(got) == 0 && took < timeout {
		must(a.woken, "a Poll of the %s returns early with nothing", a.name)
		a.woken = len(a.orders) > 0
	}
	for _, received := range got.Receives {
		a.use(received)
	}
}

// record walks a poll's results in the order of their fields, and returns how many there are.
func (a *app) record(got selector.Results) (results int) {
	a.polls++
	tell := func(id, what string, size int) *end {
		results++
		e := a.find(id)
		a.net.Note(e.name, what, size)
		return e
	}
	for _, event := range got.Connected {
		tell(event.ID, "Connected", 0).onConnected()
	}
	for _, event := range got.Ready {
		tell(event.ID, "Ready", 0).onReady()
	}
	for _, send := range got.Sent {
		tell(send.ID, "Sent", len(send.Payload)).onSent(send.Payload)
	}
	for _, received := range got.Receives {
		tell(received.ID, "Receive", len(received.Payload)).onReceive(received.Payload)
	}
	for _, send := range got.FailedSends {
		tell(send.ID, "FailedSend", len(send.Payload)).onFailedSend(send.Payload)
	}
	for _, d := range got.Disconnected {
		must(d.Err != nil, "the %s's link %s is disconnected without a reason", a.name, d.ID)
		tell(d.ID, "Disconnected: "+string(d.Err.Cause), 0).onDisconnected(d)
	}
	for _, e := range a.ends {
		must(e.failure == nil && !e.closed || e.returned == len(e.sends), "%s is over, and keeps a send", e)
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

// use may keep a payload beyond the next poll: to echo it, or to release it later from outside the loop.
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
		a.net.After(a.moment(longestDelay), func() {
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
