package klink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/offload"
	"github.com/klink/klink/internal/saslsession/backend"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// principalMapper is [ServerConfig.MapPrincipal].
type principalMapper func(ctx context.Context, peer transport.Peer) (string, error)

func (m principalMapper) wrap(lower transport.Layer, link transport.Link) transport.Layer {
	return &principalLayer{Layer: lower, mapper: m, wake: link.Wake}
}

// principalLayer is the top of a server's stack. It runs the mapper once the layers below are ready, and is ready
// when the mapper has returned.
type principalLayer struct {
	transport.Layer
	mapper principalMapper
	wake   func()

	job       offload.Job[mapping]
	mapped    bool
	principal string
}

type mapping struct {
	principal string
	err       error
}

func (l *principalLayer) Prepare(time.Time) (bool, error) {
	if l.mapped {
		return true, nil
	}
	if !l.job.Running() {
		mapper, peer := l.mapper, l.Layer.Peer()
		l.job.Start(context.Background(), l.wake, func(ctx context.Context) mapping { return mapper.run(ctx, peer) })
		return false, nil
	}
	result, done := l.job.Take()
	l.mapped, l.principal = done && result.err == nil, result.principal
	return l.mapped, result.err
}

func (m principalMapper) run(ctx context.Context, peer transport.Peer) mapping {
	var principal string
	err := backend.Call("MapPrincipal", func() (err error) {
		principal, err = m(ctx, peer)
		return err
	})
	if err == nil {
		return mapping{principal: principal}
	}
	failure := backend.Explain(err, linkerr.BadCredentials)
	if failure.Cause == linkerr.BadCredentials && !errors.As(err, new(*linkerr.Error)) {
		failure.Err = fmt.Errorf("the principal %.200q was refused: %w", peer.Principal, err)
		failure.Hint = "check the client's identity against the rules of MapPrincipal"
	}
	return mapping{err: failure}
}

// Peer never returns the principal of the layers below, because a caller could mistake it for a mapped one. Peer
// returns the claims only after the mapper has accepted the client.
func (l *principalLayer) Peer() transport.Peer {
	peer := l.Layer.Peer()
	peer.Principal = l.principal
	if !l.mapped {
		peer.Claims = authenticator.Claims{}
	}
	return peer
}

func (l *principalLayer) Close() error {
	l.job.Cancel()
	return l.Layer.Close()
}
