package blocking

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/klink/klink/internal/hostport"
	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/internal/stats"
	"github.com/klink/klink/linkerr"
)

// Route is how a dialer reaches a broker.
type Route struct {
	// Base is a [net.Dialer] if nil.
	Base func(ctx context.Context, network, addr string) (net.Conn, error)
	// Resolve, if nil, leaves a name to Base, since a proxy may be the only one to know it.
	Resolve hostport.Resolver
	Buffers socket.Buffers
}

// Connect returns the connection for [Open]. ctx must have a deadline.
func (r Route) Connect(ctx context.Context, network, addr string, record *stats.Stream) (net.Conn, *linkerr.Error) {
	targets := []string{addr}
	if r.Resolve != nil {
		found, err := hostport.Resolve(ctx, r.Resolve, addr)
		if err != nil {
			return nil, unlessInterrupted(ctx, linkerr.From(err, linkerr.DNS)).At(addr, linkerr.StageDNS)
		}
		record.Lap(linkerr.StageDNS, nil)
		targets = nil
		for _, target := range found {
			targets = append(targets, target.String())
		}
	}
	conn, err := r.tryEach(ctx, network, targets)
	if err != nil {
		return nil, unlessInterrupted(ctx, explainConnect(err)).At(addr, linkerr.StageTCP)
	}
	if err := sizeBuffers(conn, r.Buffers); err != nil {
		conn.Close()
		return nil, linkerr.Errorf(linkerr.Config, "size the socket's buffers: %w", err).At(addr, linkerr.StageTCP)
	}
	record.Lap(linkerr.StageTCP, nil)
	return conn, nil
}

// tryEach leaves the untried addresses their share of the time.
func (r Route) tryEach(ctx context.Context, network string, targets []string) (conn net.Conn, err error) {
	base := r.Base
	if base == nil {
		base = new(net.Dialer).DialContext
	}
	deadline, _ := ctx.Deadline()
	for i, target := range targets {
		share, cancel := context.WithTimeout(ctx, time.Until(deadline)/time.Duration(len(targets)-i))
		conn, err = base(share, network, target)
		cancel()
		if err == nil {
			break
		}
	}
	if conn == nil && err == nil {
		err = linkerr.Errorf(linkerr.Config, "Dialer.Base returned neither a connection nor an error")
	}
	return conn, err
}

func explainConnect(err error) *linkerr.Error {
	if own, ok := errors.AsType[*linkerr.Error](err); ok && own != nil {
		return own
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return linkerr.New(linkerr.DNS, err).At("", linkerr.StageDNS)
	}
	return socket.ExplainConnect(err)
}

// unlessInterrupted puts the end of a set-up's context in place of the failure that it has led to.
func unlessInterrupted(ctx context.Context, failure *linkerr.Error) *linkerr.Error {
	if ctx.Err() != nil {
		return interrupted(ctx).At("", failure.Stage)
	}
	return failure
}

func sizeBuffers(conn net.Conn, buffers socket.Buffers) (err error) {
	tcp, ok := conn.(*net.TCPConn)
	if ok && buffers.Send > 0 {
		err = tcp.SetWriteBuffer(buffers.Send)
	}
	if ok && buffers.Receive > 0 {
		err = errors.Join(err, tcp.SetReadBuffer(buffers.Receive))
	}
	return err
}
