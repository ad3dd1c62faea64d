package probe

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klink/klink"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

// tick is how often the loop reports progress and looks for links that have stalled.
const tick = 100 * time.Millisecond

var errOutOfTime = errors.New("no answer before the probe ran out of time")

// run is one probe. Only the goroutine that polls uses it, except for the fields lookups, logins and identities.
type run struct {
	config     klink.Config
	options    Options
	deadline   time.Time
	sel        *selector.Selector
	logins     *loginGate
	lookups    lookups
	identities identities

	checks     []*check
	byAddr     map[string]*check
	advertised int // how many checks the metadata has added

	conns  map[string]*connection
	opened int
}

func newRun(config klink.Config, options Options, deadline time.Time) (*run, error) {
	if err := checkSettings(config, options); err != nil {
		return nil, err
	}
	r := &run{
		config: config, options: options, deadline: deadline, logins: newLoginGate(config.SASL),
		lookups: lookups{resolve: config.Resolve, found: map[string][]netip.AddrPort{}},
		byAddr:  map[string]*check{}, conns: map[string]*connection{},
	}
	if config.SASL != nil {
		config.SASL = r.logins
	}
	if options.Renew {
		config.RenewAfter = time.Nanosecond
	}
	if config.TLS != nil {
		// A resumed handshake would not show the broker's current chain, or whether it still accepts our certificate.
		config.TLS = config.TLS.Clone()
		config.TLS.SessionTicketsDisabled = true
		r.identities.watch(config.TLS, config.Stores)
	}
	config.Resolve, config.MaxFrameSize, config.IdleTimeout = r.lookups.lookUp, maxReplySize, -1
	// The selector divides this time among the addresses of a name. The extra tick makes the loop time out first.
	config.SetupTimeout = max(time.Until(deadline), 0) + tick
	var err error
	r.sel, err = klink.NewSelector(config)
	return r, err
}

func (r *run) loop(ctx context.Context) error {
	for _, addr := range r.config.Brokers {
		if c, isNew := r.checkOf(addr); isNew {
			c.link.Bootstrap = true
			c.start()
		}
	}
	for nextTick := time.Now().Add(tick); len(r.conns) > 0; {
		got, err := r.sel.Poll(ctx, min(time.Until(r.deadline), time.Until(nextTick)))
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		r.dispatch(got)
		switch now := time.Now(); {
		case err != nil || !now.Before(r.deadline):
			r.abandon(linkerr.Timeout, errOutOfTime)
		case !now.Before(nextTick):
			nextTick = now.Add(tick)
			r.onTick(now)
		}
	}
	return nil
}

// checkOf returns the one check of an address, so that no broker is asked to log in twice.
func (r *run) checkOf(addr string) (c *check, isNew bool) {
	key := strings.ToLower(addr)
	if c = r.byAddr[key]; c != nil {
		return c, false
	}
	c = &check{run: r, link: Link{Addr: addr}}
	r.checks, r.byAddr[key] = append(r.checks, c), c
	return c, true
}

func (r *run) inOrder() []*check {
	checks := slices.Clone(r.checks)
	slices.SortStableFunc(checks[len(checks)-r.advertised:], func(a, b *check) int {
		return cmp.Compare(a.link.NodeID, b.link.NodeID)
	})
	return checks
}

// open starts a connection. If the selector rejects the address, the connection ends at once.
func (r *run) open(conn *connection, addr string, options ...selector.LinkOption) {
	r.opened++
	conn.run, conn.id, conn.began = r, strconv.Itoa(r.opened), time.Now()
	r.conns[conn.id] = conn
	if err := r.sel.Connect(conn.id, addr, options...); err != nil {
		conn.end(linkerr.From(err, linkerr.Config))
	}
}

// dispatch handles the results of one poll. Disconnects come last, so that a link's last frames are
// handled before it ends.
func (r *run) dispatch(got selector.Results) {
	// Save the info of disconnected links first. Handling their frames needs it, and the selector no longer has it.
	for _, gone := range got.Disconnected {
		if conn := r.conns[gone.ID]; conn != nil {
			conn.info = gone.Info
		}
	}
	for _, ready := range got.Ready {
		if conn := r.conns[ready.ID]; conn != nil {
			conn.ready()
		}
	}
	for _, frame := range got.Receives {
		if conn := r.conns[frame.ID]; conn != nil {
			conn.receive(frame.Payload)
		}
	}
	for _, gone := range got.Disconnected {
		if conn := r.conns[gone.ID]; conn != nil {
			conn.end(gone.Err)
		}
	}
}

// onTick starts protocol detection for stalled links, and reports progress.
func (r *run) onTick(now time.Time) {
	progress := Progress{Total: len(r.checks)}
	for _, c := range r.checks {
		c.detectIfStalled(now)
		switch {
		case c.done():
			progress.Done++
		case progress.Addr == "":
			progress.Addr, progress.Stage = c.link.Addr, c.stage()
		}
	}
	if r.options.Progress != nil && progress.Done < progress.Total {
		r.options.Progress(progress)
	}
}

// abandon ends whatever is still open.
func (r *run) abandon(cause linkerr.Cause, reason error) {
	r.logins.halt()
	for _, c := range r.checks {
		c.abandon(linkerr.New(cause, reason))
	}
}

// lookups records what each name resolves to, because a link that fails to connect does not report its addresses.
type lookups struct {
	resolve func(ctx context.Context, addr string) ([]netip.AddrPort, error)

	mu    sync.Mutex
	found map[string][]netip.AddrPort
}

func (l *lookups) lookUp(ctx context.Context, addr string) ([]netip.AddrPort, error) {
	resolve := l.resolve
	if resolve == nil {
		resolve = selector.SystemResolve
	}
	found, err := resolve(ctx, addr)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.found[addr] = slices.Clone(found)
	return found, err
}

func (l *lookups) of(addr string) []netip.AddrPort {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.found[addr]
}
