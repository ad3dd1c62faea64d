// Package selector runs many links on one goroutine. A link is one TCP connection, with the TLS and SASL layers over
// it. It carries frames: each is a 4-byte length followed by a payload, as in Kafka's protocol.
//
// Most users get a [Selector] from klink.NewSelector, call [Selector.Connect] for each link, and then call
// [Selector.Poll] in a loop. A [Group] runs one selector on each core.
//
// A link's set-up is everything before it is ready for frames: the name lookup, the TCP connect, the TLS handshake and
// the SASL login. Slow steps of the set-up run on short-lived goroutines, so they do not delay Poll. An established
// link has no goroutine of its own.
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

// These errors mean that a call was refused. A refused call does not harm any link.
var (
	// ErrClosed means that the selector has been closed.
	ErrClosed = errors.New("klink: the selector is closed")
	// ErrDuplicateID means that a listener, or a link that has not ended, already has the id.
	ErrDuplicateID = errors.New("klink: the id is in use")
	// ErrUnknownID means that no link has the id. The last poll may have listed the link in Disconnected.
	ErrUnknownID = errors.New("klink: no link has the id")
	// ErrBusy means that the link already holds [Options.MaxQueuedSends] sends. Send again after a poll has returned
	// one of them.
	ErrBusy = frames.ErrBusy
)

// Selector is a set of links, and the event loop that does their I/O. Get one from klink.NewSelector or [New].
//
// One goroutine owns a Selector and calls its methods. Other goroutines may call only [Selector.Post],
// [Selector.Wakeup], [Selector.Close], [Selector.Stats] and [Selector.LinkStats].
type Selector struct {
	// mu lets Close be called from any goroutine. Each of the owner's methods holds it. Poll holds it even while it
	// waits, and releases it only to run posted functions.
	mu sync.Mutex
	// closeOnce makes a second Close wait for the first.
	closeOnce sync.Once

	options   Options
	defaults  *linkSettings
	closeWait time.Duration
	poller    poller.Poller // nil in the zero Selector
	dial      func(netip.AddrPort, socket.Buffers) (socket.Conn, bool, error)

	links     map[string]*link
	lastFound *link               // caches the last lookup in links, since sends to one link come in a row
	closing   map[*link]time.Time // links that the caller has closed, each with its deadline to flush and linger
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

	// gathering collects the results for the next return of Poll, also between polls. returned is what the last poll
	// returned, which the caller may still be reading.
	gathering, returned Results
	justEnded           map[string]Info // of the links in returned.Disconnected
	clock               clock
	yieldedAt           time.Time
	returnedAt          time.Time // when the last poll returned
	behind              bool      // the caller has spent longAbsence between two polls, since the last wait
	polls               uint64
	skippedWait         bool    // the last poll did not call the poller
	member              *member // nil outside a group
	// posted has the functions that were taken from the mailbox, and have not run yet.
	posted []func()
	// ending is nil while the selector is open.
	ending *ending
}

func errNotFromNew() error { return misuse("this Selector is not from New") }

// New returns a selector. builder makes the stack of layers, such as TLS and SASL, for each of its links.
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

// newWithShare returns a selector that has the given share of the limits in options. The caller must have passed
// options through CheckOptions.
func newWithShare(
	builder channel.Builder, options Options, newPoller func() (poller.Poller, error), share share,
) (*Selector, error) {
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
	s.acceptedBudget.open(share.ofMemory(options.MemoryBudget), options, s.mailbox.wakeLoop)
	s.dialledBudget.open(share.ofMemory(options.MemoryBudget), options, s.mailbox.wakeLoop)
	return s, nil
}

// Wakeup makes the current Poll return. If no Poll is running, the next one returns without waiting. Any goroutine may
// call Wakeup, at any time.
func (s *Selector) Wakeup() { s.mailbox.interrupt() }
