// Package blocking drives TLS and SASL over any net.Conn, for the dialer. It shares their logic with the
// layers, and differs only in how it waits.
package blocking

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/internal/offload"
	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/internal/tlsconf"
	"github.com/klink/klink/linkerr"
)

// Settings describe one link.
type Settings struct {
	Addr string
	// TLS and Session are nil where the link has no TLS, or no SASL.
	TLS     *tlsconf.Client
	Session *saslsession.Client
	// OnFailure is told, once, of a failure after the set-up.
	OnFailure func(*linkerr.Error)
}

// Open secures raw, and closes it if that fails. It returns when ctx ends, whatever a callback or a
// mechanism is doing.
func Open(ctx context.Context, raw net.Conn, settings Settings) (*Conn, *linkerr.Error) {
	c := newConn(raw, settings)
	var secured atomic.Bool
	stage := func() linkerr.Stage {
		if settings.TLS != nil && !secured.Load() {
			return linkerr.StageTLS
		}
		return linkerr.StageSASL
	}
	result := make(chan error, 1)
	go func() {
		err := c.shakeHands(ctx)
		if err == nil {
			secured.Store(true)
			err = c.logIn(ctx)
		}
		result <- err
	}()
	var err error
	select {
	case err = <-result:
		if err == nil {
			return c, nil
		}
	case <-ctx.Done():
	}
	raw.Close()
	if ctx.Err() != nil {
		err = Interrupted(ctx)
	}
	return nil, linkerr.From(err, linkerr.Closed).At(settings.Addr, stage())
}

// Interrupted explains the end of a set-up's context.
func Interrupted(ctx context.Context) *linkerr.Error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return linkerr.Errorf(linkerr.Timeout, "not ready in time: %w", ctx.Err())
	}
	failure := linkerr.Errorf(linkerr.Closed, "the caller gave up: %w", ctx.Err())
	failure.Hint = ""
	return failure
}

func (c *Conn) shakeHands(ctx context.Context) (err error) {
	if c.settings.TLS == nil {
		return nil
	}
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
	if session == nil {
		c.opening = new(opening)
		return nil
	}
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
