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

	mu       sync.Mutex
	outcomes []outcome
}

// outcome is what a handler made of a link's request.
type outcome struct {
	id    string
	reply []byte
	keep  bool // the link open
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
		for _, done := range l.takeOutcomes() {
			_ = l.apply(done)
		}
	}
}

func (l *loop) handle(ctx context.Context, id string, request Request) {
	done := outcome{id: id}
	// Deferred, so that a handler that ends in t.FailNow closes its link instead of hanging the client.
	defer func() {
		l.mu.Lock()
		l.outcomes = append(l.outcomes, done)
		l.mu.Unlock()
		l.sel.Wakeup()
	}()
	reply, err := l.handler(ctx, request)
	done.reply, done.keep = reply, err == nil
}

func (l *loop) takeOutcomes() []outcome {
	l.mu.Lock()
	defer l.mu.Unlock()
	taken := l.outcomes
	l.outcomes = nil
	return taken
}

func (l *loop) apply(done outcome) error {
	switch {
	case !done.keep:
		// An abrupt close with requests unread would be a reset, and could lose earlier replies.
		return l.sel.CloseAfterFlush(done.id)
	case done.reply == nil:
		return l.sel.Unmute(done.id)
	default:
		return l.sel.Send(done.id, done.reply)
	}
}
