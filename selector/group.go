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
	// maxSelectors equals the limit on set-ups to one address, so that each selector's share of it is at least one.
	maxSelectors = 128
	// budgetPerSelector bounds the default size of a group. With less, a selector would have no room to read ahead.
	budgetPerSelector = 16 << 20
)

// Group is several selectors that act as one, so that links can use every core. Get one from klink.NewGroup or
// [NewGroup]. Any goroutine may call its methods.
//
// Each new link goes to the selector that has the fewest links, and stays there. Ids are unique in the whole group. The
// selectors share one builder, so a TLS session from one selector can resume on another. The memory budget and the
// limits in [Options] apply to the group as a whole. Every selector calls the hooks and the logger, so they are called
// concurrently.
type Group struct {
	// The first selector has the listeners.
	selectors []*Selector
	ids       idSet
	choices   atomic.Uint64 // how often a selector has been chosen for a link; it breaks ties round-robin
}

// NewGroup returns a group of size selectors. The largest size is 128. A size of zero means one selector for each core,
// but no more than one for each 16 MiB of [Options.MemoryBudget]. No I/O happens until the selectors are polled,
// usually by [Group.Run].
func NewGroup(builder channel.Builder, options Options, size int) (*Group, error) {
	return newGroup(builder, options, size, poller.New)
}

func newGroup(
	builder channel.Builder, options Options, size int, newPoller func() (poller.Poller, error),
) (*Group, error) {
	options, err := CheckOptions(options)
	if err != nil {
		return nil, err
	}
	if size < 0 || size > maxSelectors {
		return nil, misuse("the size of the group is %d, which is not from 0 to %d", size, maxSelectors)
	}
	size = cmp.Or(size, max(min(runtime.GOMAXPROCS(0), options.MemoryBudget/budgetPerSelector, maxSelectors), 1))

	g := &Group{ids: idSet{ids: map[string]struct{}{}}}
	pool := poolSize(options.MemoryBudget, size)
	acceptedPool, dialledPool := frames.NewPool(pool), frames.NewPool(pool)
	for index := range size {
		s, err := newWithShare(builder, options, newPoller, share{index: index, among: size})
		if err != nil {
			return nil, errors.Join(err, g.Close())
		}
		s.member = &member{group: g}
		s.acceptedBudget.frames.Join(acceptedPool, s.mailbox.wakeLoop)
		s.dialledBudget.frames.Join(dialledPool, s.mailbox.wakeLoop)
		g.selectors = append(g.selectors, s)
	}
	return g, nil
}

func errNotFromNewGroup() error { return misuse("this Group is not from NewGroup") }

// Selectors returns the group's selectors. Each must be polled, by [Group.Run] or by a goroutine of the caller's.
func (g *Group) Selectors() []*Selector { return slices.Clone(g.selectors) }

// Run calls loop once for each selector, each call on its own goroutine, and waits for all of them to return. Each loop
// owns its selector, and must poll it.
//
// When a loop returns, Run closes its selector and runs the functions that are still posted to it. If a loop returns an
// error other than [ErrClosed], Run cancels the context of the other loops. It returns the first such error.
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
			defer func() { ended <- cmp.Or(err, s.closeAndDrain()) }() // Deferred, in case loop calls t.FailNow.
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

// Connect calls [Selector.Connect] on the selector that has the fewest links, and returns that selector. The link
// exists there from the selector's next poll on. A function that is posted to the selector after this call can use the
// link.
//
// To open a link on a loop's own selector, as the second half of a relay needs, call Connect on that selector instead.
func (g *Group) Connect(id, addr string, options ...LinkOption) (*Selector, error) {
	s, settings, err := g.claim(id, options)
	if err != nil {
		return nil, err
	}
	if err = settings.checkDial(addr); err == nil {
		err = s.handOver(false, func() { s.dialLink(id, addr, settings) })
	}
	return g.endClaim(id, s, err)
}

// Register calls [Selector.Register] on the selector that has the fewest links, and returns that selector. As with
// [Group.Connect], the link exists there from the selector's next poll on.
func (g *Group) Register(id string, conn net.Conn, options ...LinkOption) (*Selector, error) {
	s, settings, err := g.claim(id, options)
	if err != nil {
		return nil, err
	}
	err = adoptConn(id, conn, settings, func(adopted socket.Conn) error {
		return s.handOver(true, func() { s.addAccepted(id, adopted, settings.builder, time.Now()) })
	})
	return g.endClaim(id, s, err)
}

// Listen is like [Selector.Listen], but spreads the links over the whole group. Each link is listed in Connected by the
// selector that gets it.
func (g *Group) Listen(id string, ln net.Listener, options ...LinkOption) error {
	_, settings, err := g.claim(id, options)
	if err != nil {
		return err
	}
	_, err = g.endClaim(id, nil, adoptListener(id, ln, func(adopted socket.Listener) error {
		return g.addListener(id, adopted, settings)
	}))
	return err
}

func (g *Group) addListener(id string, ln socket.Listener, settings *linkSettings) error {
	s := g.selectors[0]
	return s.handOver(false, func() { s.addListener(id, ln, settings).shared = true })
}

// CloseListener closes a listener that was given to [Group.Listen]. The close happens in the next poll of the group's
// first selector. The links that the listener has accepted stay open.
func (g *Group) CloseListener(id string) error {
	if !g.ids.has(id) {
		return fmt.Errorf("%w: %q", ErrUnknownID, id)
	}
	s := g.selectors[0]
	return s.mailbox.postArrival(func() {
		if ln := s.listeners[id]; ln != nil {
			_ = s.closeListener(ln) // CloseListener has already returned.
		}
	})
}

// claim reserves id, and chooses the selector for its link.
func (g *Group) claim(id string, options []LinkOption) (*Selector, *linkSettings, error) {
	if len(g.selectors) == 0 {
		return nil, nil, errNotFromNewGroup()
	}
	s := g.leastLoaded(false)
	if s == nil {
		return nil, nil, ErrClosed
	}
	g.choices.Add(1)
	settings, err := s.defaults.with(options)
	if err == nil && !g.ids.add(id) {
		err = errDuplicate(id)
	}
	return s, settings, err
}

// endClaim finishes what claim began. If err is not nil, it frees the id again.
func (g *Group) endClaim(id string, s *Selector, err error) (*Selector, error) {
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
