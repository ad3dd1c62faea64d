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
	// DefaultAddr is the address that a client is told it has dialled. Nothing is really dialled.
	DefaultAddr = "localhost:9093"
	// maxIdleVisits is how many visits in a row may make no progress. More counts as a busy loop.
	maxIdleVisits = 1000
	// readSize is smaller than a TLS record, so that a layer still has buffered input after a read.
	readSize = 10_000
)

// Conditions are difficult I/O patterns that the contract of a layer allows.
type Conditions struct {
	// ShortIO moves only a few bytes in each call of every layer, and makes every second call of the socket block.
	ShortIO bool
	// OneByteReads reads one byte at a time from every layer above plaintext. The socket still returns all that it has.
	OneByteReads bool
	// WipeBuffers gives each Read and Write a temporary buffer, and zeroes the buffer when the call returns.
	WipeBuffers bool
}

// Link describes a [Pair].
type Link struct {
	Conditions
	// Client and Server are the layers over plaintext, bottom first.
	Client, Server []transport.Wrapper
	Addr           string
	// Blame is the rule to report for damaged data, and for an error or a hang that no other rule explains.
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

	w      *Watch
	wakes  chan struct{}
	random *rand.ChaCha8
}

// Run builds the link, passes it to use, and closes it.
func (l Link) Run(w *Watch, use func(*Pair)) {
	p := &Pair{
		Conditions: l.Conditions, Blame: l.Blame, w: w,
		wakes: make(chan struct{}, 1), random: rand.NewChaCha8([32]byte{l.Seed}),
	}
	up, down := new(stream), new(stream)
	p.Client = &End{
		Name: "client", pair: p,
		socket: socket{in: down, out: up, blockAlternately: l.ShortIO}, scratch: make([]byte, readSize),
	}
	p.Server = &End{
		Name: "server", pair: p,
		socket: socket{in: up, out: down, blockAlternately: l.ShortIO}, scratch: make([]byte, readSize),
	}
	p.Client.Other, p.Server.Other = p.Server, p.Client
	defer p.Server.Close()
	defer p.Client.Close()

	client, server := netip.MustParseAddrPort("127.0.0.1:50000"), netip.MustParseAddrPort("127.0.0.1:9093")
	p.Client.build(cmp.Or(l.Addr, DefaultAddr), transport.Link{Local: client, Remote: server}, l.Client)
	p.Server.build(client.String(), transport.Link{Local: server, Remote: client}, l.Server)
	use(p)
}

// frames returns one frame of each size. A frame starts with the API key of Produce, so that no layer mistakes it for a
// message of its own. The other bytes are random and never repeat. Otherwise a layer that compresses would seem to
// buffer more than it does.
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
		_, _ = p.random.Read(rest[headerSize+min(size, keySize) : headerSize+size]) // It never fails.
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

// Until drives the link until done returns true. It calls done whenever neither end has anything to do.
func (p *Pair) Until(goal string, done func() bool) {
	for _, e := range p.Ends() {
		e.woken.Store(true) // The check may have changed what the application wants.
	}
	for deadline := time.Now().Add(p.w.Timeout); ; {
		busy := p.drive(p.Client, deadline)
		busy = p.drive(p.Server, deadline) || busy
		switch {
		case p.w.err() != nil: // Another goroutine has found a fault.
			runtime.Goexit()
		case !busy && done():
			return
		case !time.Now().Before(deadline):
			p.explainHang(goal)
		case !busy:
			p.sleep(deadline)
		}
	}
}

func (p *Pair) now() time.Time { return time.Now().Add(p.Ahead) }

// drive visits one end until that end has to wait. The other end is not visited meanwhile, so that its progress
// cannot hide a busy loop.
func (p *Pair) drive(e *End, deadline time.Time) (visited bool) {
	for idle := 0; time.Now().Before(deadline); visited = true {
		now, before := p.now(), e.progress()
		reason := e.due(now)
		if reason == "" {
			break
		}
		if e.visit(now, false); e.progress() > before {
			idle = 0
		} else if idle++; idle > maxIdleVisits {
			p.w.Failf(noBusyLoop, "%d visits in a row of %s moved nothing, and still %s",
				maxIdleVisits, e.topName(), reason)
		}
	}
	return visited
}

func (p *Pair) sleep(deadline time.Time) {
	pause := time.Until(deadline)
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

// explainHang fails the check after a timeout. To find the broken rule, it visits each end although Status did not ask
// for a visit. If that visit makes progress, Status failed to report something.
func (p *Pair) explainHang(goal string) {
	for _, e := range p.Ends() {
		if !e.active() || e.due(p.now()) != "" {
			continue
		}
		name, status := e.topName(), describe(e.status)
		before, moved, received := e.progress(), e.socket.moved, e.received
		e.socket.blockAlternately = false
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
	return fmt.Sprintf("{Socket: %s, Input: %t, Output: %t, Deadline set: %t}",
		socket, status.Input, status.Output, !status.Deadline.IsZero())
}
