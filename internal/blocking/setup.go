// Package blocking drives TLS and SASL over any net.Conn, for the dialer. It shares their logic with the
// layers, and differs only in how it waits.
package blocking

import (
	"context"
	"errors"
	"io"
	"net"
	"runtime"
	"time"

	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/internal/offload"
	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/internal/stats"
	"github.com/klink/klink/internal/tlsconf"
	"github.com/klink/klink/linkerr"
)

// Settings describe one link.
type Settings struct {
	Addr string
	// TLS and Session are nil where the link has no TLS, or no SASL.
	TLS     *tlsconf.Client
	Session *saslsession.Client
	// Record is told of all that happens, but for a failure that Open returns.
	Record *stats.Stream
}

// Open secures raw, and closes it if that fails. It returns when ctx ends, whatever a callback or a
// mechanism is doing.
func Open(ctx context.Context, raw net.Conn, settings Settings) (*Conn, *linkerr.Error) {
	c := newConn(raw, settings)
	if settings.TLS != nil {
		if failure := c.runStage(ctx, linkerr.StageTLS, c.shakeHands); failure != nil {
			return nil, failure
		}
	}
	if settings.Session == nil {
		c.opening = new(opening)
	} else if failure := c.runStage(ctx, linkerr.StageSASL, c.logIn); failure != nil {
		return nil, failure
	}
	// The collector closes the socket of a connection that is dropped, and its record must not outlive that.
	c.onceDropped = runtime.AddCleanup(c, func(record *stats.Stream) { record.Closed(nil, time.Now()) }, settings.Record)
	settings.Record.Ready(c.peer, time.Now())
	return c, nil
}

func (c *Conn) runStage(ctx context.Context, stage linkerr.Stage, run func(context.Context) error) *linkerr.Error {
	result := make(chan error, 1)
	go func() { result <- run(ctx) }()
	var err error
	select {
	case err = <-result:
		if err == nil {
			c.settings.Record.Lap(stage, nil)
			return nil
		}
	case <-ctx.Done():
	}
	c.raw.Close()
	if ctx.Err() != nil {
		err = interrupted(ctx)
	}
	return linkerr.From(err, linkerr.Closed).At(c.settings.Addr, stage)
}

// interrupted explains the end of a set-up's context.
func interrupted(ctx context.Context) *linkerr.Error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return linkerr.Errorf(linkerr.Timeout, "not ready in time: %w", ctx.Err())
	}
	failure := linkerr.Errorf(linkerr.Closed, "the caller gave up: %w", ctx.Err())
	failure.Hint = ""
	return failure
}

func (c *Conn) shakeHands(ctx context.Context) (err error) {
	defer offload.Recover("the TLS handshake", &err)
	setup, wire := c.settings.TLS.Begin(c.settings.Addr, func(call func()) { call() }), &listening{Conn: c.raw}
	conn := setup.Conn(wire)
	switch err := conn.HandshakeContext(ctx); {
	case err == nil:
		c.lower = &secure{Conn: conn, setup: setup}
		c.peer.Encrypted, c.peer.TLS, c.peer.Warnings = true, setup.State(conn, nil), setup.Warnings()
		return nil
	case tlsconf.IsTLSError(err):
		return setup.Explain(err)
	default:
		return tlsconf.ExplainClose(err, !wire.heard)
	}
}

func (c *Conn) logIn(ctx context.Context) error {
	session := c.settings.Session
	last, err := converse(ctx, session, session.Begin(), c.exchangeDirectly)
	if err == nil && last.Send != nil {
		_, err = c.lower.Write(last.Send)
	}
	if c.adopt(last); !last.RenewAt.IsZero() {
		c.traffic = saslsession.NewTraffic()
	}
	return err
}

func (c *Conn) adopt(last saslsession.Turn) {
	c.renewAt, c.expiry, c.peer.SASL = last.RenewAt, last.Expiry, &last.Login
}

// converse takes a login or a renewal from turn to its last.
func converse(ctx context.Context, session *saslsession.Client, turn saslsession.Turn, exchange func(request []byte) ([]byte, error)) (saslsession.Turn, error) {
	for turn.Err == nil && !turn.Done {
		if wait := time.Until(turn.NotBefore); wait > 0 {
			select {
			case <-time.After(wait):
			case <-ctx.Done():
				return turn, net.ErrClosed
			}
		}
		reply, err := exchange(turn.Send)
		if err != nil {
			if !errors.As(err, new(*linkerr.Error)) {
				err = session.Interrupted(err)
			}
			return turn, err
		}
		turn = session.Receive(ctx, reply, time.Now())
	}
	return turn, turn.Err
}

// exchangeDirectly is for the login, when the link carries nothing else.
func (c *Conn) exchangeDirectly(request []byte) ([]byte, error) {
	if _, err := c.lower.Write(request); err != nil {
		return nil, err
	}
	var header [framing.HeaderSize]byte
	if _, err := io.ReadFull(c.lower, header[:]); err != nil {
		return nil, err
	}
	size, err := framing.Size(header, saslsession.MaxFrameSize, !c.answered)
	if err != nil {
		return nil, saslsession.ExplainFrame(err)
	}
	c.answered = true
	reply, err := io.ReadAll(io.LimitReader(c.lower, int64(size)))
	if err == nil && len(reply) < size {
		err = io.ErrUnexpectedEOF
	}
	return reply, err
}
