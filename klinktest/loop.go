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
// A link may end while its handler runs. Calls with that link's id then fail, and the selector never reuses the id.
// Nothing is left to do in that case, so the loop ignores the errors of those calls.
type loop struct {
	sel      *selector.Selector
	handler  Handler
	handlers sync.WaitGroup
}

// run serves until ctx ends. Then it closes the selector and waits for the handlers.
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
		// Unmute after a failed reply too. Otherwise the link would keep its last frames, and their memory,
		// until its idle timeout.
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
	// Flush first. An abrupt close with unread requests would reset the connection, and could lose earlier replies.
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
