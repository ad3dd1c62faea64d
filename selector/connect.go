package selector

import (
	"fmt"
	"net/netip"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/offload"
	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/internal/socket/route"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// dialing is the state of a link from Connect until TCP is up or, through a proxy, until the tunnel is open.
type dialing struct {
	path route.Path
	// startAt, unless zero, is the end of a backoff.
	startAt time.Time
	// stopWatching is set while the link waits for new credentials. Another goroutine sets rotated when they arrive.
	stopWatching func()
	rotated      atomic.Bool

	lookup offload.Job[resolution]

	socket.Fallback
	trying netip.AddrPort
	// giveUpAt is when to abandon this address, so that the untried ones get their share of the set-up time. It is zero
	// for the last address.
	giveUpAt time.Time

	// tunnel runs while the proxy is asked to connect to the broker. Meanwhile only its goroutine uses the socket.
	tunnel offload.Job[*linkerr.Error]
}

// cancel ends the goroutines of a link that has ended, and its watch for new credentials.
func (d *dialing) cancel() {
	d.endWatch()
	d.lookup.Cancel()
	d.tunnel.Cancel()
}

func (d *dialing) status() transport.Status {
	if d.tunnel.Running() {
		return transport.Status{}
	}
	return transport.Status{Socket: transport.Write, Deadline: earliest(d.startAt, d.giveUpAt)}
}

// Connect starts a link to addr, which is a host:port, under an id that the caller chooses. It does not block: later
// polls do the set-up. Each Connect looks the name up again, and tries its addresses in order.
//
// If many links are in their set-up, this one waits in a queue before it dials. That wait does not count against
// [Options.SetupTimeout].
//
// If Connect returns nil, the link is eventually listed in Disconnected exactly once, unless the caller closes it.
func (s *Selector) Connect(id, addr string, options ...LinkOption) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	settings, err := s.claim(id, options)
	if err != nil {
		return err
	}
	if err := settings.checkDial(addr); err != nil {
		return s.releaseIf(id, err)
	}
	s.dialLink(id, addr, settings)
	return nil
}

func (s *Selector) dialLink(id, addr string, settings *linkSettings) {
	s.startLookup(s.open(id, &origin{addr: addr, settings: settings}, time.Now()))
}

func (s *Selector) open(id string, from *origin, startAt time.Time) *link {
	l := s.addLink(id, from.addr, channel.Resolving, &s.dialledBudget, startAt)
	l.origin, l.dialing = from, &dialing{path: from.settings.route.To(from.addr)}
	return l
}

// connect takes a link through Resolving and Connecting.
func (s *Selector) connect(l *link, now time.Time) {
	d := l.dialing
	if d.tunnel.Running() {
		s.finishTunnel(l, now)
		return
	}
	if s.waitsToReconnect(l, now) {
		return
	}
	if !d.startAt.IsZero() {
		d.startAt = time.Time{}
		s.startLookup(l)
	}
	if d.lookup.Running() {
		found, ok := d.lookup.Take()
		if !ok {
			return
		}
		if found.err != nil {
			l.channel.Fail(d.path.Explain(linkerr.From(found.err, linkerr.DNS)), now)
			return
		}
		d.Untried = found.addrs
	}
	l.channel.Resolved(now)
	for l.channel.State() == channel.Connecting && s.mayDial(l, now) {
		connected, err := s.tryAddress(l, now)
		if err == nil {
			if connected && d.path.HasProxy() {
				s.startTunnel(l, now)
			} else if connected {
				s.connected(l, now)
			}
			return
		}
		_ = s.closeSocket(l) // It never carried a byte.
		d.Failed(fmt.Errorf("connect to %v: %w", d.trying, err))
		if len(d.Untried) == 0 {
			l.channel.Fail(d.path.Explain(d.Failure), now)
		}
	}
}

// tryAddress starts a connect to the next address, or checks the connect that is in progress.
func (s *Selector) tryAddress(l *link, now time.Time) (connected bool, err error) {
	d := l.dialing
	switch {
	case l.socket == nil:
		d.trying, d.giveUpAt = d.Next(now, s.deadline(l))
		l.socket, connected, err = s.dial(d.trying, l.origin.settings.buffers)
		return connected, err
	case l.ready != 0:
		return true, l.socket.ConnectError()
	case !d.giveUpAt.IsZero() && !now.Before(d.giveUpAt):
		return false, syscall.ETIMEDOUT
	default:
		return false, nil
	}
}

func (s *Selector) connected(l *link, now time.Time) {
	l.dialing = nil
	socket.SetDeadPeerTimeout(l.socket, s.options.DeadPeerTimeout)
	if !l.closing {
		l.setup.connectedIn = s.polls
		s.gathering.Connected = append(s.gathering.Connected, Event{ID: l.id})
	}
	s.attach(l, l.origin.settings.builder, now)
}
