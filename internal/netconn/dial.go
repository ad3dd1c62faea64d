package netconn

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"runtime"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/hostport"
	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/internal/socket/route"
	"github.com/klink/klink/internal/stats"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// Dialer holds the settings with which links are opened.
type Dialer struct {
	// Base opens the real connection. Nil means a [net.Dialer].
	Base func(ctx context.Context, network, addr string) (net.Conn, error)
	// Route says which address Resolve and Base are given. It may be nil.
	Route *route.Route
	// Resolve looks up host names. If it is nil, Base is given the name, because only a proxy may
	// be able to resolve it.
	Resolve hostport.Resolver
	Buffers socket.Buffers
	Builder channel.Builder
	// CloseTimeout bounds how long a link lingers after Close.
	CloseTimeout time.Duration
	// DeadPeerTimeout, like Buffers, applies only if Base returns a [*net.TCPConn].
	DeadPeerTimeout time.Duration
}

// Dial returns a link that is ready, and reports each of the link's events to record. It returns as soon as ctx ends,
// even if a TLS callback or a mechanism is still running. If Resolve is set, ctx must have a deadline.
func (d Dialer) Dial(ctx context.Context, network, addr string, record *stats.Stream) (*Conn, *linkerr.Error) {
	if d.Base == nil {
		d.Base = new(net.Dialer).DialContext
	}
	first := channel.Resolving
	if d.Resolve == nil {
		first = channel.Connecting
	}
	c := &Conn{
		record: record, closeTimeout: d.CloseTimeout,
		channel: channel.New(hostport.WithoutUserInfo(addr), first, time.Now()),
	}
	c.changed.L = &c.mu
	c.mu.Lock()
	defer c.mu.Unlock() // The hooks below may run with mu held, because they cannot reach c yet.
	if raw, err := d.connect(ctx, network, addr, c); err != nil {
		c.channel.Fail(err, time.Now())
	} else {
		c.setUp(ctx, raw, d.Builder)
	}
	failure := c.channel.Err()
	switch {
	case failure == nil:
		record.ReportStages(c.channel)
		record.Ready(c.channel.Peer(), time.Now())
		// If the caller drops the connection, the garbage collector closes its socket. End the record at that time too.
		c.gcCleanup = runtime.AddCleanup(c, func(record *stats.Stream) { record.Closed(nil, time.Now()) }, record)
		c.serve(c.channel.Status(0))
		return c, nil
	case errors.Is(ctx.Err(), context.Canceled):
		record.Closed(nil, time.Now())
	default:
		record.ReportStages(c.channel)
		record.Closed(failure, time.Now())
	}
	return nil, failure
}

// connect takes the channel of c through Resolving and Connecting.
func (d Dialer) connect(ctx context.Context, network, addr string, c *Conn) (net.Conn, error) {
	if _, _, err := hostport.Split(addr); err != nil {
		return nil, err
	}
	path := d.Route.To(addr)
	raw, err := d.reach(ctx, network, path.FirstHop(), c)
	if err != nil {
		return nil, explainHop(ctx, path, err)
	}
	if !path.HasProxy() {
		return raw, nil
	}
	failure := path.Tunnel(ctx, raw)
	if failure == nil {
		return raw, nil
	}
	_ = raw.Close() // Tunnel may have closed it already.
	if ctx.Err() != nil {
		return nil, explainHop(ctx, path, failure)
	}
	return nil, failure
}

// explainHop adds the first hop of path to a failure, unless the caller cancelled the dial.
func explainHop(ctx context.Context, path route.Path, err error) error {
	if err = unlessInterrupted(ctx, err); errors.Is(ctx.Err(), context.Canceled) {
		return err
	}
	return path.Explain(linkerr.From(err, linkerr.Unreachable))
}

// reach looks up the first hop of a route, and connects to it.
func (d Dialer) reach(ctx context.Context, network, addr string, c *Conn) (net.Conn, error) {
	if d.Resolve == nil {
		raw, err := d.open(ctx, time.Time{}, network, addr)
		if err != nil {
			return nil, socket.ExplainConnect(err)
		}
		return raw, nil
	}
	var fallback socket.Fallback
	var err error
	if fallback.Untried, err = hostport.Resolve(ctx, d.Resolve, addr); err != nil {
		return nil, linkerr.From(err, linkerr.DNS)
	}
	c.channel.Resolved(time.Now())
	c.record.ReportStages(c.channel)
	for deadline, _ := ctx.Deadline(); len(fallback.Untried) > 0; {
		target, giveUpAt := fallback.Next(time.Now(), deadline)
		raw, err := d.open(ctx, giveUpAt, network, target.String())
		if err == nil {
			return raw, nil
		}
		fallback.Failed(err)
	}
	return nil, fallback.Failure
}

// open tries one address, until giveUpAt unless that is zero.
func (d Dialer) open(ctx context.Context, giveUpAt time.Time, network, addr string) (net.Conn, error) {
	if !giveUpAt.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, giveUpAt)
		defer cancel()
	}
	raw, err := d.Base(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	if raw == nil {
		return nil, linkerr.Errorf(linkerr.Config, "Dialer.Base returned neither a connection nor an error")
	}
	tcp, ok := raw.(*net.TCPConn)
	if ok && d.Buffers.Send > 0 {
		err = tcp.SetWriteBuffer(d.Buffers.Send)
	}
	if ok && d.Buffers.Receive > 0 {
		err = errors.Join(err, tcp.SetReadBuffer(d.Buffers.Receive))
	}
	if err != nil {
		raw.Close()
		return nil, linkerr.Errorf(linkerr.Config, "size the socket's buffers: %w", err)
	}
	if ok {
		raw = socket.WithDeadPeerTimeout(tcp, d.DeadPeerTimeout)
	}
	return raw, nil
}

// setUp runs the handshakes. It returns when the channel is ready and its last handshake message has been sent, or when
// the channel has failed and been closed.
func (c *Conn) setUp(ctx context.Context, raw net.Conn, build channel.Builder) {
	defer context.AfterFunc(ctx, c.wake)()
	c.raw, c.in.setRawDeadline, c.out.setRawDeadline = raw, raw.SetReadDeadline, raw.SetWriteDeadline
	c.channel.Attach(build, &c.memorySocket, transport.Link{
		Local: addrPort(raw.LocalAddr()), Remote: addrPort(raw.RemoteAddr()), Wake: c.wake,
		Renewed: func(took time.Duration, err error) { c.renewals = append(c.renewals, renewal{took, err}) },
	}, time.Now())
	for c.prepare(); c.channel.Err() == nil && !c.flushed(); c.prepare() {
		c.record.ReportStages(c.channel)
		if ctx.Err() != nil {
			c.abort(unlessInterrupted(ctx, nil))
		} else {
			c.await(c.channel.Status(0), time.Time{})
		}
	}
	if c.channel.Err() != nil {
		_ = c.closeNow() // The caller needs the link's failure, not this error.
	}
}

func addrPort(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr)
	ends := tcp.AddrPort()
	return netip.AddrPortFrom(ends.Addr().Unmap(), ends.Port())
}

// unlessInterrupted returns err if ctx has not ended. Otherwise err is only a symptom, so it returns a timeout or a
// cancellation at the same stage.
func unlessInterrupted(ctx context.Context, err error) error {
	var failure *linkerr.Error
	switch {
	case ctx.Err() == nil:
		return err
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		failure = linkerr.Errorf(linkerr.Timeout, "not ready in time: %w", &net.OpError{Op: "dial", Err: ctx.Err()})
	default:
		failure = linkerr.Errorf(linkerr.Closed, "the caller gave up: %w", ctx.Err())
		failure.Hint = ""
	}
	return failure.At("", linkerr.From(err, linkerr.Closed).Stage)
}
