// Package selector runs many links on one goroutine.
//
// Most users get a [Selector] from klink.NewSelector, call [Selector.Connect] for each link, and loop on
// [Selector.Poll]. Nothing slow runs in that loop: name lookups, TLS handshakes and logins have
// short-lived goroutines, and an established link has none. A [Group] runs a selector on each core.
package selector

import (
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/internal/socket/setups"
	"github.com/klink/klink/internal/stats"
	"github.com/klink/klink/selector/internal/frames"
	"github.com/klink/klink/selector/internal/poller"
)

// Errors of a call that was refused. None of them harms a link.
var (
	// ErrClosed means that the selector has been closed.
	ErrClosed = errors.New("klink: the selector is closed")
	// ErrDuplicateID means that the id belongs to a link that has not ended.
	ErrDuplicateID = errors.New("klink: the id is in use")
	// ErrUnknownID means that no link has the id. It may have been disconnected in the last poll.
	ErrUnknownID = errors.New("klink: no link has the id")
	// ErrBusy means that the link holds as many sends as [Options.MaxQueuedSends] allows.
	ErrBusy = frames.ErrBusy
)

// Selector is a set of links and the loop that moves them. Get one from klink.NewSelector or [New].
//
// One goroutine owns it. Others may call [Selector.Post], [Selector.Wakeup], [Selector.Close], [Selector.Stats] and
// [Selector.LinkStats].
type Selector struct {
	// mu is held by each method that belongs to the owner, and by Poll also while it waits. Its only other user is Close.
	mu sync.Mutex
	// closeOnce makes a second Close wait for the first.
	closeOnce sync.Once

	options   Options
	defaults  linkSettings
	closeWait time.Duration
	poller    poller.Poller // nil in the zero Selector
	dial      func(netip.AddrPort, socket.Buffers) (socket.Conn, bool, error)

	links     map[string]*link
	lastFound *link               // of links, since sends come in runs
	closing   map[*link]time.Time // closed by the caller, and flushing until that time at most
	listeners map[string]*listener
	byFD      []*task

	acceptedBudget, dialledBudget budget
	layerMemory                   layerMemory
	admission                     admission
	dials                         dialQueue

	recorder *stats.Recorder
	counts   counts

	scheduler
	mailbox  mailbox
	canceler canceler

	// gathering collects results, also between polls, while the caller may still be reading handed.
	gathering, handed Results
	justEnded         map[string]Info // of the links in handed.Disconnected
	clock             clock
	yieldedAt         time.Time
	returnedAt        time.Time // from the last poll
	behind            bool      // the caller has been away since the last wait
	polls             uint64
	skippedWait       bool
	member            *member // nil outside a group
	// posted has the functions that were taken from the mailbox, and have not run yet.
	posted []func()
	// ending is nil while the selector is open.
	ending *ending
}

func errNotFromNew() error { return misuse("this Selector is not from New") }

// New returns a selector whose links get their stack from builder.
func New(builder channel.Builder, options Options) (*Selector, error) {
	return newSelector(builder, options, poller.New)
}

func newSelector(builder channel.Builder, options Options, newPoller func() (poller.Poller, error)) (*Selector, error) {
	options, err := CheckOptions(options)
	if err != nil {
		return nil, err
	}
	return newWithShare(builder, options, newPoller, share{index: 0, among: 1})
}

// newWithShare returns a selector that has a share of the limits in options, which are checked.
func newWithShare(builder channel.Builder, options Options, newPoller func() (poller.Poller, error), share share) (*Selector, error) {
	if builder == nil {
		return nil, misuse("the builder is nil")
	}
	p, err := newPoller()
	if err != nil {
		return nil, fmt.Errorf("klink: new selector: %w", err)
	}
	s := &Selector{
		options:   options,
		closeWait: defaultCloseWait,
		defaults:  defaultSettings(builder, options),
		poller:    p,
		recorder:  stats.New(options.Trace, options.Logger, options.CertificateExpiry),
		dial:      socket.Dial,
		links:     map[string]*link{},
		closing:   map[*link]time.Time{},
		listeners: map[string]*listener{},
		justEnded: map[string]Info{},
		mailbox:   mailbox{poller: p},
	}
	s.options.MaxAcceptedLinks, s.options.MaxPendingLinks = share.ofAccepted(options)
	s.dials.owner, s.dials.links = &s.dials, setups.NewQueue[*link](share.ofSetups(), options.SetupTimeout)
	s.admission.owner, s.admission.sources = &s.admission, newSources()
	s.layerMemory = newLayerMemory(options.MemoryBudget, share)
	s.recorder.Reloads = options.Reloads
	s.acceptedBudget.open(share.ofMemory(options.MemoryBudget), options, s.mailbox.nudge)
	s.dialledBudget.open(share.ofMemory(options.MemoryBudget), options, s.mailbox.nudge)
	return s, nil
}

// Wakeup makes the current Poll return, or else the next one. Any goroutine may call it, at any time.
func (s *Selector) Wakeup() { s.mailbox.interrupt() }
