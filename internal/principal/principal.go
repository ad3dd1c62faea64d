// Package principal is the top layer of a server's stack, which has the application name each client.
package principal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/klink/klink/internal/offload"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// Mapper turns what a link has proved into its principal.
type Mapper func(ctx context.Context, peer transport.Peer) (string, error)

// Layer runs mapper once the layers below are ready, and is ready when that has returned.
func Layer(mapper Mapper) transport.Wrapper {
	return func(lower transport.Layer, link transport.Link) transport.Layer {
		return &layer{Layer: lower, mapper: mapper, wake: link.Wake}
	}
}

type layer struct {
	transport.Layer
	mapper Mapper
	wake   func()

	job       offload.Job[verdict]
	mapped    bool
	principal string
}

type verdict struct {
	principal string
	err       error
}

func (l *layer) Prepare(time.Time) (bool, error) {
	if l.mapped {
		return true, nil
	}
	if !l.job.Running() {
		mapper, peer := l.mapper, l.Layer.Peer()
		l.job.Start(context.Background(), l.wake, func(ctx context.Context) verdict { return mapper.judge(ctx, peer) })
		return false, nil
	}
	result, done := l.job.Take()
	l.mapped, l.principal = done && result.err == nil, result.principal
	return l.mapped, result.err
}

func (m Mapper) judge(ctx context.Context, peer transport.Peer) verdict {
	principal, err := m.guarded(ctx, peer)
	if err == nil {
		return verdict{principal: principal}
	}
	if errors.As(err, new(*linkerr.Error)) {
		return verdict{err: err}
	}
	failure := linkerr.New(linkerr.BadCredentials, fmt.Errorf("the principal %.200q was refused: %w", peer.Principal, err))
	failure.Hint = "check the client's identity against the rules of MapPrincipal"
	return verdict{err: failure}
}

func (m Mapper) guarded(ctx context.Context, peer transport.Peer) (principal string, err error) {
	defer offload.Recover("MapPrincipal", &err)
	return m(ctx, peer)
}

// Peer never shows the principal of the layers below, which could be taken for a mapped one.
func (l *layer) Peer() transport.Peer {
	peer := l.Layer.Peer()
	peer.Principal = l.principal
	return peer
}

func (l *layer) Close() error {
	l.job.Cancel()
	return l.Layer.Close()
}
