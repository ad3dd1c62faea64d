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

// Conn is a connection from a [Dialer]. Every net.Conn that a dialer returns implements it:
//
//	peer := conn.(klink.Conn).Peer()
type Conn interface {
	net.Conn
	// Peer returns what is known about the broker and the login. Any goroutine may call it, also after Close.
	Peer() transport.Peer
}

var _ Conn = (*netconn.Conn)(nil)

// Dialer opens secure links for another Kafka client, whose own TLS and SASL must be off. Create one with [NewDialer],
// and set its fields before the first dial. After that it is safe for concurrent use.
type Dialer struct {
	// Base opens the connection that TLS and SASL run over. Nil means a [net.Dialer]. Set it for a route that Via and
	// ConnectTo cannot describe, such as an SSH tunnel.
	//
	// If Via is set, Base is given the proxy's address. Otherwise it is given the broker's address, as remapped by
	// ConnectTo. In both cases TLS checks the broker's own name.
	Base func(ctx context.Context, network, addr string) (net.Conn, error)

	builder  channel.Builder
	options  *selector.Options
	route    *route.Route
	recorder *stats.Recorder
	dials    *atomic.Uint64
	limiter  *setups.Limiter
}

// NewDialer checks the settings as [NewSelector] does, and returns a dialer for them.
//
// Of the selector's options, a dialer uses Via, ConnectTo, Resolve, SetupTimeout, DeadPeerTimeout,
// CloseTimeout, the buffer sizes, Trace, Logger, CertificateExpiry and Reloads. Frames, idle links and retries
// are left to the Kafka client.
//
// Set Logger or Trace to see why a dial failed, because many Kafka clients report only a timeout.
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
	return &Dialer{
		builder: builder, options: &options, route: checked,
		recorder: recorder, dials: new(atomic.Uint64), limiter: limiter,
	}, nil
}

// Dial is [Dialer.DialContext] without a context.
func (d *Dialer) Dial(network, addr string) (net.Conn, error) {
	return d.DialContext(context.Background(), network, addr)
}

// DialContext returns a [Conn] that has completed TLS and SASL, or a [*linkerr.Error]. The context limits only the
// set-up, and not the life of the connection. If many dials are in progress, DialContext first waits in a queue. That
// wait counts against the context, but not against SetupTimeout.
//
// The connection behaves as follows:
//   - The bytes written to it must be Kafka requests. A request may be split over several writes.
//   - It renews (re-authenticates) its SASL session by itself, between two requests.
//   - Bytes that Write has accepted are still sent after Close.
//   - A read that times out leaves the link usable.
//   - A write that times out ends the link only if it was already writing to the socket.
//   - After the link has ended, its errors match [net.ErrClosed]. The exception is an orderly close by the broker, for
//     which Read returns [io.EOF].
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
	// The dial ended while it was still in the queue, so nothing has recorded its end yet.
	failure = failure.At(hostport.WithoutUserInfo(addr), linkerr.StageTCP)
	if errors.Is(failure, context.Canceled) {
		record.Closed(nil, time.Now())
	} else {
		// franz-go forgets a cached coordinator only after a *net.OpError whose Op is "dial".
		failure.Err = fmt.Errorf("%w (%w)", failure.Err, &net.OpError{Op: "dial", Err: os.ErrDeadlineExceeded})
		record.Closed(failure, time.Now())
	}
	return nil, failure
}

// withClock lets a link's layers pause its set-up timeout while they wait in a queue, such as for a CPU slot.
func withClock(build channel.Builder, clock *setups.Clock) channel.Builder {
	return func(socket transport.Socket, link transport.Link) []transport.Layer {
		link.Queued = clock.Stop
		return build(socket, link)
	}
}

// Stats returns the totals over all the links of the dialer. If there are key stores, it checks
// their files for changes.
func (d *Dialer) Stats() observe.Stats { return d.recorder.Stats() }

// LinkStats returns the counts of each open link, in the order in which they were dialled.
func (d *Dialer) LinkStats() []observe.LinkStats { return d.recorder.LinkStats() }
