package tally

import (
	"context"
	"log/slog"

	"github.com/klink/klink/internal/offload"
	"github.com/klink/klink/internal/printable"
	"github.com/klink/klink/observe"
)

// ListenerPaused tells why a listener has stopped accepting for now.
func (t *Tally) ListenerPaused(id string, reason error) {
	t.log(slog.LevelWarn, "listener paused", func() []slog.Attr {
		return []slog.Attr{text("listener", id), text("error", reason.Error())}
	})
}

func (t *Tally) announce(hook func(observe.Event), level slog.Level, message string, event observe.Event) {
	t.log(level, message, func() []slog.Attr { return describe(event) })
	if hook == nil {
		return
	}
	if err := t.guarded(func() { hook(event) }); err != nil {
		t.log(slog.LevelError, "hook panicked", func() []slog.Attr {
			return []slog.Attr{text("link", event.ID), text("event", message), text("error", err.Error())}
		})
	}
}

func describe(event observe.Event) []slog.Attr {
	attrs := []slog.Attr{text("link", event.ID), text("addr", event.Addr), slog.Duration("duration", event.Duration)}
	switch failure := event.Err; {
	case failure != nil:
		return append(attrs, text("stage", string(failure.Stage)), text("cause", string(failure.Cause)), slog.String("error", failure.Error()))
	case event.Stage != "":
		return append(attrs, text("stage", string(event.Stage)))
	default:
		return attrs
	}
}

// text does not count on the handler to escape what a peer may have chosen.
func text(key, value string) slog.Attr { return slog.String(key, printable.Line(value)) }

func (t *Tally) log(level slog.Level, message string, attrs func() []slog.Attr) {
	_ = t.guarded(func() { // A broken handler leaves nowhere to tell but the count.
		if ctx := context.Background(); t.logger.Enabled(ctx, level) {
			t.logger.LogAttrs(ctx, level, message, attrs()...)
		}
	})
}

// guarded keeps a panic from leaving a link, or the selector, halfway through a step.
func (t *Tally) guarded(foreign func()) (panicked error) {
	defer func() {
		if panicked != nil {
			t.hookPanics.Add(1)
		}
	}()
	defer offload.Recover("the hook", &panicked)
	foreign()
	return nil
}
