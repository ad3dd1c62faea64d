package klink

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/hostport"
	"github.com/klink/klink/internal/netconn"
	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/internal/socket/route"
	"github.com/klink/klink/internal/socket/setups"
	"github.com/klink/klink/internal/stats"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/observe"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
)

// Conn is a connection from a [Dialer]. Each net.Conn that a dialer returns has this type too:
//
//	peer := conn.(klink.Conn).Peer()
type Conn interface {
	net.Conn
	// Peer returns what is known of the broker, and of the login. Any goroutine may call it, also after Close.
	Peer() transport.Peer
}

var _ Conn = (*netconn.Conn)(nil)

// Dialer opens secure links for another Kafka client, whose own TLS and SASL must be off. Get one from
// [NewDialer], and set its fields before the first dial; it is then safe for concurrent use.
type Dialer struct {
	// Base opens the connection that TLS and SASL run over. Replace it for a route that Via and ConnectTo cannot
	// describe, such as an SSH client's. With Via it is given the proxy's address, and otherwise the broker's,
	// after ConnectTo. TLS still checks the broker's own name. Nil means a [net.Dialer].
	Base func(ctx context.Context, network, addr string) (net.Conn, error)

	builder  channel.Builder
	options  *selector.Options
	route    *route.Route
	recorder *stats.Recorder
	dials    *atomic.Uint64
	limiter  *setups.Limiter
}

// NewDialer checks the settings as [NewSelector] does, and returns a dialer for them. Of the selector's options it
// uses Via, ConnectTo, Resolve, SetupTimeout, DeadPeerTimeout, CloseTimeout, the buffer sizes, Trace, Logger and
// CertificateExpiry; frames, idle links and retries are the client's to manage. Set Logger or Trace, since many clients
// hide a failed dial behind a timeout.
func NewDialer(config Config) (*Dialer, error) {
	config = config.withStatsSources()
	builder, err := config.Builder()
	if err != nil {
		return nil, err
	}
	options, err := selector.CheckOptions(config.Options)
	if err != nil {
		return nil, err
	}
	checked, err := route.New(route.URL(options.Via), options.ConnectTo)
	if err != nil {
		return nil, err
	}
	recorder := stats.New(options.Trace, options.Logger, options.CertificateExpiry)
	recorder.Reloads = options.Reloads
	limiter := setups.NewLimiter(setups.DefaultLimits, options.SetupTimeout)
	return &Dialer{builder: builder, options: &options, route: checked, recorder: recorder, dials: new(atomic.Uint64), limiter: limiter}, nil
}

// Dial is [Dialer.DialContext] without a context.
func (d *Dialer) Dial(network, addr string) (net.Conn, error) {
	return d.DialContext(context.Background(), network, addr)
}

// DialContext returns a connection that has done TLS and SASL, or a [*linkerr.Error]. The context bounds
// the set-up alone. If many dials are in progress, it first waits in a queue. That wait counts against
// the context, and not against SetupTimeout.
//
// Write whole Kafka requests to the connection, in any pieces. It renews its session between two of them. What
// Write has accepted reaches the broker also after Close. A read that times out does no harm, and a write ends
// the link only if it times out in the socket. The errors of a link that has ended match [net.ErrClosed], except
// the [io.EOF] of an orderly close. The connection is a [Conn].
func (d *Dialer) DialContext(ctx context.Context, network, addr string) (net.Conn, error) {
	if d.builder == nil {
		return nil, badConfig("this Dialer is not from NewDialer")
	}
	record := d.recorder.OpenStream(strconv.FormatUint(d.dials.Add(1), 10), hostport.WithoutUserInfo(addr), time.Now())
	var (
		conn    *netconn.Conn
		clock   setups.Clock
		dialled bool
	)
	failure := d.limiter.Run(ctx, addr, &clock, func(ctx context.Context) (failure *linkerr.Error) {
		dialled = true
		conn, failure = netconn.Dialer{
			Base: d.Base, Route: d.route, Resolve: d.options.Resolve, Builder: withClock(d.builder, &clock),
			DeadPeerTimeout: d.options.DeadPeerTimeout, CloseTimeout: d.options.CloseTimeout,
			Buffers: socket.Buffers{Send: d.options.SendBuffer, Receive: d.options.ReceiveBuffer},
		}.Dial(ctx, network, addr, record)
		return failure
	})
	switch {
	case failure == nil:
		return conn, nil
	case dialled:
		return nil, failure
	}
	failure = failure.At(hostport.WithoutUserInfo(addr), linkerr.StageTCP)
	if errors.Is(failure, context.Canceled) {
		record.Closed(nil, time.Now())
	} else {
		// franz-go forgets a coordinator only after an error of this type.
		failure.Err = fmt.Errorf("%w (%w)", failure.Err, &net.OpError{Op: "dial", Err: os.ErrDeadlineExceeded})
		record.Closed(failure, time.Now())
	}
	return nil, failure
}

// withClock lets the layers of one link stop the clock of its set-up.
func withClock(build channel.Builder, clock *setups.Clock) channel.Builder {
	return func(socket transport.Socket, link transport.Link) []transport.Layer {
		link.Queued = clock.Stop
		return build(socket, link)
	}
}

// Stats returns the counts over all the links of the dialer. With key stores, it looks at their files.
func (d *Dialer) Stats() observe.Stats { return d.recorder.Stats() }

// LinkStats returns the counts of each open link, in the order in which they were dialled.
func (d *Dialer) LinkStats() []observe.LinkStats { return d.recorder.LinkStats() }
