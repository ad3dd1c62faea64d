package klinktest

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/klink/klink/selector"
)

// loop owns the selector. Like Kafka, it mutes a link from each request until the reply has been sent.
//
// A link may end while its handler runs. The selector then refuses calls with its id, which it never
// gives to another link, and nothing is left to do: that is why their errors are dropped.
type loop struct {
	sel      *selector.Selector
	handler  Handler
	handlers sync.WaitGroup
}

// run serves until ctx ends, and leaves nothing behind.
func (l *loop) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	err := l.serve(ctx)
	cancel()
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	err = errors.Join(err, l.sel.Close())
	l.handlers.Wait()
	return err
}

func (l *loop) serve(ctx context.Context) error {
	for {
		got, err := l.sel.Poll(ctx, time.Hour)
		if err != nil {
			return err
		}
		// After a failed reply too: a muted link keeps its last frames, and their memory, until it idles out.
		for _, reply := range slices.Concat(got.Sent, got.FailedSends) {
			_ = l.sel.Unmute(reply.ID)
		}
		for _, received := range got.Receives {
			_ = l.sel.Mute(received.ID)
			info, _ := l.sel.Info(received.ID)
			request := Request{Payload: bytes.Clone(received.Payload), Peer: info.Peer}
			l.handlers.Go(func() { l.handle(ctx, received.ID, request) })
		}
	}
}

func (l *loop) handle(ctx context.Context, id string, request Request) {
	// An abrupt close with requests unread would be a reset, and could lose earlier replies.
	next := func() { _ = l.sel.CloseAfterFlush(id) }
	// Deferred, so that a handler that ends in t.FailNow closes its link instead of hanging the client.
	defer func() { _ = l.sel.Post(next) }()
	switch reply, err := l.handler(ctx, request); {
	case err != nil:
	case reply == nil:
		next = func() { _ = l.sel.Unmute(id) }
	default:
		next = func() { _ = l.sel.Send(id, reply) }
	}
}
