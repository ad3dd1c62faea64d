// Package simnet is a network in memory for tests: hosts with a poller each, and TCP connections between them.
//
// It must run inside a testing/synctest bubble. One host runs at a time, and a single random source chooses the next,
// so a seed determines everything that happens. Misuse of a socket or a poller panics, and so does a busy loop.
package simnet

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sort"
	"testing/synctest"
	"time"
)

// spinLimit is how many waits and socket calls are allowed while no byte is transferred and no time passes.
const spinLimit = 2000

// Conditions describe how the network splits, delays and buffers bytes.
type Conditions struct {
	// Window is how many bytes one direction of a connection holds.
	Window int
	// LargestPiece limits the random sizes of writes and arrivals. If it is 0, nothing is split.
	LargestPiece int
	// Latency bounds the random time that each piece takes.
	Latency time.Duration
}

// Entry is one line of a trace.
type Entry struct {
	At        time.Duration
	Who, What string
	N         int
}

func (e Entry) String() string { return fmt.Sprintf("%14v  %-18s %s %d", e.At, e.Who, e.What, e.N) }

// Network is a set of hosts, and the scheduler that runs them.
type Network struct {
	// Trace is all that has happened.
	Trace []Entry

	conditions Conditions
	rand       *rand.Rand
	start      time.Time
	hosts      []*Host
	current    *Host
	listeners  map[uint16]*listener
	events     []event       // the earliest first
	woken      chan struct{} // ends a sleep when another goroutine wakes a host
	alarm      *time.Timer
	idleSteps  int
	dialled    uint16
}

type event struct {
	at time.Duration
	do func()
}

// New returns a network without hosts.
func New(random *rand.Rand, conditions Conditions) *Network {
	return &Network{
		conditions: conditions, rand: random, start: time.Now(), alarm: time.NewTimer(0),
		listeners: map[uint16]*listener{}, woken: make(chan struct{}, 1),
	}
}

// Now returns the network's age.
func (n *Network) Now() time.Duration { return time.Since(n.start) }

// Note adds to the trace.
func (n *Network) Note(who, what string, number int) {
	n.Trace = append(n.Trace, Entry{n.Now(), who, what, number})
}

// After schedules a call of do after delay. No host runs during that call.
func (n *Network) After(delay time.Duration, do func()) {
	at := n.Now() + delay
	index := sort.Search(len(n.events), func(i int) bool { return n.events[i].at > at })
	n.events = slices.Insert(n.events, index, event{at, do})
}

// RunUntil runs hosts and events until the network has the given age, and nothing more is due.
func (n *Network) RunUntil(end time.Duration) {
	var choices []func()
	nextEvent := n.runEvent
	for {
		now, next := n.Now(), end
		choices = choices[:0]
		for _, h := range n.hosts {
			if h.runnable(now) {
				choices = append(choices, h.resume)
			} else if h.resume != nil {
				next = min(next, h.waitsUntil)
			}
		}
		if len(n.events) > 0 {
			if next = min(next, n.events[0].at); n.events[0].at <= now {
				choices = append(choices, nextEvent)
			}
		}
		switch {
		case len(choices) > 0:
			choices[n.rand.IntN(len(choices))]()
		case now >= end:
			return
		default:
			n.sleep(next - now)
		}
	}
}

func (n *Network) runEvent() {
	do := n.events[0].do
	n.events = slices.Delete(n.events, 0, 1)
	do()
}

func (n *Network) sleep(most time.Duration) {
	n.alarm.Reset(most)
	select {
	case <-n.alarm.C:
		n.idleSteps = 0
	case <-n.woken:
	}
	synctest.Wait()
}

// step counts a call that may be part of a busy loop, and panics at spinLimit. The virtual clock does not advance
// during a busy loop, so no timeout would end one.
func (n *Network) step(who string) {
	if n.idleSteps++; n.idleSteps > spinLimit {
		panic(who + " spins")
	}
}

func (n *Network) piece(most int) int {
	if n.conditions.LargestPiece == 0 {
		return most
	}
	if n.rand.IntN(2) == 0 {
		return min(most, n.conditions.LargestPiece)
	}
	return min(most, 1+Skewed(n.rand, n.conditions.LargestPiece))
}

func (n *Network) latency() time.Duration {
	if n.conditions.Latency == 0 || n.rand.IntN(4) > 0 {
		return 0
	}
	return time.Duration(n.rand.Int64N(int64(n.conditions.Latency)))
}

// Skewed returns a number below limit. Each order of magnitude is about as likely as any other.
func Skewed[T ~int | ~int64](random *rand.Rand, limit T) T {
	magnitudes := bits.Len64(uint64(limit))
	return T(random.Int64N(max(1, int64(limit)>>random.IntN(max(1, magnitudes)))))
}
