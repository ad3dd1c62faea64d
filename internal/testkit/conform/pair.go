package conform

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"runtime"
	"time"

	"github.com/klink/klink/transport"
)

const (
	// DefaultAddr is what a client is told that it has dialled. Nothing is.
	DefaultAddr = "localhost:9093"
	// mostIdleVisits is how many visits in a row may achieve nothing. More is a busy loop.
	mostIdleVisits = 1000
	// readSize is below a TLS record, so that a layer is left holding input.
	readSize = 10_000
)

// Conditions make a link awkward in ways that the contract allows.
type Conditions struct {
	// Trickle moves a few bytes in each call at every level, and has every other call of the socket block.
	Trickle bool
	// Sip reads one byte at a time from every layer, while the socket gives all that it has.
	Sip bool
	// Scribble lends each Read and Write a buffer that is wiped when it returns.
	Scribble bool
}

// Link describes a [Pair].
type Link struct {
	Conditions
	// Client and Server are the layers over plaintext, bottom first.
	Client, Server []transport.Wrapper
	Addr           string
	// Blame is the rule that is broken by damaged data, or by an error or a hang that no other rule explains.
	Blame Rule
	// Seed chooses the content of the frames.
	Seed byte
}

// Pair is both ends of a link, driven by one goroutine.
type Pair struct {
	Conditions
	Client, Server *End
	Blame          Rule
	// Ahead is added to the time that the layers are told.
	Ahead time.Duration

	w     *Watch
	wakes chan struct{}
	noise *rand.ChaCha8
}

// Run builds the link, passes it to use, and closes it.
func (l Link) Run(w *Watch, use func(*Pair)) {
	p := &Pair{Conditions: l.Conditions, Blame: l.Blame, w: w, wakes: make(chan struct{}, 1), noise: rand.NewChaCha8([32]byte{l.Seed})}
	up, down := new(stream), new(stream)
	p.Client = &End{Name: "client", pair: p, socket: socket{in: down, out: up, stutter: l.Trickle}, scratch: make([]byte, readSize)}
	p.Server = &End{Name: "server", pair: p, socket: socket{in: up, out: down, stutter: l.Trickle}, scratch: make([]byte, readSize)}
	p.Client.Other, p.Server.Other = p.Server, p.Client
	defer p.Server.Close()
	defer p.Client.Close()

	client, server := netip.MustParseAddrPort("127.0.0.1:50000"), netip.MustParseAddrPort("127.0.0.1:9093")
	p.Client.build(cmp.Or(l.Addr, DefaultAddr), transport.Link{Local: client, Remote: server}, l.Client)
	p.Server.build(client.String(), transport.Link{Local: server, Remote: client}, l.Server)
	use(p)
}

// frames start as a Produce request does, so that no layer takes them for its own, and go on with noise.
// That never repeats, or a layer that compresses would seem to hold more than it does.
func (p *Pair) frames(sizes []int) []byte {
	const headerSize, keySize = 4, 2
	total := 0
	for _, size := range sizes {
		total += headerSize + size
	}
	frames := make([]byte, total)
	rest := frames
	for _, size := range sizes {
		binary.BigEndian.PutUint32(rest, uint32(size))
		_, _ = p.noise.Read(rest[headerSize+min(size, keySize) : headerSize+size]) // It never fails.
		rest = rest[headerSize+size:]
	}
	return frames
}

// Ends returns the client and the server.
func (p *Pair) Ends() []*End { return []*End{p.Client, p.Server} }

// Deliver drives the link until both ends are ready, and each has read all that the other has queued.
func (p *Pair) Deliver() {
	p.Until("both ends to be ready", func() bool { return p.Client.Ready() && p.Server.Ready() })
	p.Until("the frames to arrive", func() bool { return p.Client.Delivered() && p.Server.Delivered() })
}

// Until drives the link until done, which is asked whenever neither end has anything to do.
func (p *Pair) Until(goal string, done func() bool) {
	for _, e := range p.Ends() {
		e.woken.Store(true) // The check may have changed what the application wants.
	}
	for giveUp := time.Now().Add(p.w.Timeout); ; {
		busy := p.drive(p.Client, giveUp)
		busy = p.drive(p.Server, giveUp) || busy
		switch {
		case p.w.err() != nil: // Another goroutine has found a fault.
			runtime.Goexit()
		case !busy && done():
			return
		case !time.Now().Before(giveUp):
			p.explainHang(goal)
		case !busy:
			p.sleep(giveUp)
		}
	}
}

func (p *Pair) now() time.Time { return time.Now().Add(p.Ahead) }

// drive visits one end until it waits. The other stands still meanwhile, so that it cannot hide a busy loop.
func (p *Pair) drive(e *End, giveUp time.Time) (visited bool) {
	for idle := 0; time.Now().Before(giveUp); visited = true {
		now, before := p.now(), e.progress()
		reason := e.due(now)
		if reason == "" {
			break
		}
		if e.visit(now, false); e.progress() > before {
			idle = 0
		} else if idle++; idle > mostIdleVisits {
			p.w.Failf(noBusyLoop, "%d visits in a row of %s moved nothing, and still %s", mostIdleVisits, e.topName(), reason)
		}
	}
	return visited
}

func (p *Pair) sleep(giveUp time.Time) {
	pause := time.Until(giveUp)
	for _, e := range p.Ends() {
		if e.active() && !e.status.Deadline.IsZero() {
			pause = min(pause, e.status.Deadline.Sub(p.now()))
		}
	}
	select {
	case <-p.wakes:
	case <-time.After(pause):
	}
}

// explainHang makes the visits that Status did not ask for. What they achieve is what it kept quiet about.
func (p *Pair) explainHang(goal string) {
	for _, e := range p.Ends() {
		if !e.active() || e.due(p.now()) != "" {
			continue
		}
		name, status := e.topName(), describe(e.status)
		before, moved, received := e.progress(), e.socket.moved, e.received
		e.socket.stutter = false
		switch e.visit(p.now(), true); {
		case e.socket.moved == moved && (e.received > received || e.Err != nil && e.Ready()):
			p.w.Failf(statusInput, "%s had something for Read, and its Status was %s", name, status)
		case e.progress() > before || e.Err != nil:
			p.w.Failf(statusWaits, "%s could go on, and asked for no visit: its Status was %s", name, status)
		}
	}
	p.w.Failf(p.Blame, "waited %v for %s", p.w.Timeout, goal)
}

func describe(status transport.Status) string {
	socket := [...]string{"none", "Read", "Write", "Read|Write"}[status.Socket&(transport.Read|transport.Write)]
	return fmt.Sprintf("{Socket: %s, Input: %t, Output: %t, Deadline set: %t}", socket, status.Input, status.Output, !status.Deadline.IsZero())
}
