package selector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/internal/stats"
	"github.com/klink/klink/observe"
	"github.com/klink/klink/selector/internal/frames"
	"github.com/klink/klink/selector/internal/poller"
)

const (
	// mostSelectors leaves each selector at least one of the 128 set-ups to an address.
	mostSelectors = 128
	// budgetPerSelector bounds the default size of a group. With less, a selector would have no room to read ahead.
	budgetPerSelector = 16 << 20
)

// Group is several selectors that act as one, so that links use every core. Get one from klink.NewGroup or [NewGroup].
// Any goroutine may call its methods.
//
// Each new link goes to the selector that has the fewest, and stays there. Ids are unique in the whole group. The
// selectors have one builder, so a TLS session from one resumes on another. The budget and the limits in [Options]
// hold for the group as a whole. Hooks and the logger are called from every selector's goroutine.
type Group struct {
	// The first selector has the listeners.
	selectors []*Selector
	ids       idSet
	choices   atomic.Uint64
}

// NewGroup returns a group of size selectors, up to 128. With a size of zero it has one for each core, but no more than
// one for each 16 MiB of [Options.MemoryBudget]. Nothing moves until [Group.Run].
func NewGroup(builder channel.Builder, options Options, size int) (*Group, error) {
	return newGroup(builder, options, size, poller.New)
}

func newGroup(builder channel.Builder, options Options, size int, newPoller func() (poller.Poller, error)) (*Group, error) {
	options, err := CheckOptions(options)
	if err != nil {
		return nil, err
	}
	if size < 0 || size > mostSelectors {
		return nil, misuse("the size of the group is %d, which is not from 0 to %d", size, mostSelectors)
	}
	size = cmp.Or(size, max(min(runtime.GOMAXPROCS(0), options.MemoryBudget/budgetPerSelector, mostSelectors), 1))

	g := &Group{ids: idSet{ids: map[string]struct{}{}}}
	pool := poolSize(options.MemoryBudget, size)
	acceptedPool, dialledPool := frames.NewPool(pool), frames.NewPool(pool)
	for index := range size {
		s, err := newWithShare(builder, options, newPoller, share{index: index, among: size})
		if err != nil {
			return nil, errors.Join(err, g.Close())
		}
		s.member = &member{group: g}
		s.acceptedBudget.frames.Join(acceptedPool, s.mailbox.nudge)
		s.dialledBudget.frames.Join(dialledPool, s.mailbox.nudge)
		g.selectors = append(g.selectors, s)
	}
	return g, nil
}

func errNotFromNewGroup() error { return misuse("this Group is not from NewGroup") }

// Selectors returns the group's selectors. Each must be polled, by [Group.Run] or by a goroutine of the caller's.
func (g *Group) Selectors() []*Selector { return slices.Clone(g.selectors) }

// Run calls loop once for each selector, each on its own goroutine, and waits for all of them. A loop polls its selector
// and owns it. When a loop returns, its selector is closed, and the functions still posted to it run. If the loop
// returns an error, the other loops' context ends.
//
// Run returns the first error, other than [ErrClosed].
func (g *Group) Run(ctx context.Context, loop func(context.Context, *Selector) error) error {
	if len(g.selectors) == 0 {
		return errNotFromNewGroup()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan error)
	for _, s := range g.selectors {
		go func() {
			var err error
			defer func() { ended <- cmp.Or(err, s.closeAndDrain()) }() // A test's loop may end in t.FailNow.
			if err = loop(ctx, s); errors.Is(err, ErrClosed) {
				err = nil
			}
		}()
	}
	var first error
	for range g.selectors {
		if first = cmp.Or(first, <-ended); first != nil {
			cancel()
		}
	}
	return first
}

// Connect is [Selector.Connect] on the selector that has the fewest links, which it returns. That selector has the link
// from its next poll on, and before it runs any function that is posted after this call.
//
// A loop that needs a link on its own selector, such as the other half of a relay, calls Connect on that selector.
func (g *Group) Connect(id, addr string, options ...LinkOption) (*Selector, error) {
	s, settings, err := g.claim(id, options)
	if err != nil {
		return nil, err
	}
	if err = settings.checkDial(addr); err == nil {
		err = s.handOver(false, func() { s.dialLink(id, addr, settings) })
	}
	return g.placed(id, s, err)
}

// Register is [Selector.Register] on the selector that has the fewest links, which it returns as Connect does.
func (g *Group) Register(id string, conn net.Conn, options ...LinkOption) (*Selector, error) {
	s, settings, err := g.claim(id, options)
	if err != nil {
		return nil, err
	}
	err = adoptConn(id, conn, settings, func(adopted socket.Conn) error {
		return s.handOver(true, func() { s.addAccepted(id, adopted, settings.builder, time.Now()) })
	})
	return g.placed(id, s, err)
}

// Listen is [Selector.Listen] for the whole group: each link shows in Connected on the selector that it is given to.
func (g *Group) Listen(id string, ln net.Listener, options ...LinkOption) error {
	_, settings, err := g.claim(id, options)
	if err != nil {
		return err
	}
	_, err = g.placed(id, nil, adoptListener(id, ln, func(adopted socket.Listener) error {
		return g.addListener(id, adopted, settings)
	}))
	return err
}

func (g *Group) addListener(id string, ln socket.Listener, settings linkSettings) error {
	s := g.selectors[0]
	return s.handOver(false, func() { s.addListener(id, ln, settings).shared = true })
}

// CloseListener has a listener closed in the next poll. Its links go on.
func (g *Group) CloseListener(id string) error {
	if !g.ids.has(id) {
		return fmt.Errorf("%w: %q", ErrUnknownID, id)
	}
	s := g.selectors[0]
	return s.mailbox.postArrival(func() {
		if ln := s.listeners[id]; ln != nil {
			_ = s.closeListener(ln) // Nobody is left to tell.
		}
	})
}

// claim reserves id, and chooses the selector for its link.
func (g *Group) claim(id string, options []LinkOption) (*Selector, linkSettings, error) {
	if len(g.selectors) == 0 {
		return nil, linkSettings{}, errNotFromNewGroup()
	}
	s := g.leastLoaded(false)
	if s == nil {
		return nil, linkSettings{}, ErrClosed
	}
	g.choices.Add(1)
	settings, err := s.defaults.with(options)
	if err == nil && !g.ids.add(id) {
		err = errDuplicate(id)
	}
	return s, settings, err
}

// placed ends what claim began: after an error, the id is free again.
func (g *Group) placed(id string, s *Selector, err error) (*Selector, error) {
	if err != nil {
		g.ids.remove(id)
		return nil, err
	}
	return s, nil
}

// Stats returns the sum of the selectors' counts.
func (g *Group) Stats() observe.Stats { return stats.Sum(g.recorders()) }

// LinkStats returns the counts of each open link, the oldest first.
func (g *Group) LinkStats() []observe.LinkStats {
	var all []observe.LinkStats
	for _, s := range g.selectors {
		all = append(all, s.LinkStats()...)
	}
	slices.SortStableFunc(all, func(a, b observe.LinkStats) int { return cmp.Compare(b.Age, a.Age) })
	return all
}

func (g *Group) recorders() (all []*stats.Recorder) {
	for _, s := range g.selectors {
		all = append(all, s.recorder)
	}
	return all
}

// Close closes every selector, as [Selector.Close] does. Each loop's Poll then returns [ErrClosed].
func (g *Group) Close() error {
	errs := make([]error, len(g.selectors))
	var closing sync.WaitGroup
	for i, s := range g.selectors {
		closing.Go(func() { errs[i] = s.Close() }) // Each may wait a second for sockets that linger.
	}
	closing.Wait()
	return errors.Join(errs...)
}
