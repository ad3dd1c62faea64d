package stats

import (
	"context"
	"log/slog"

	"github.com/klink/klink/internal/offload"
	"github.com/klink/klink/internal/text"
	"github.com/klink/klink/observe"
)

// ListenerPaused logs why a listener has paused accepting.
func (r *Recorder) ListenerPaused(id string, reason error) {
	r.log(slog.LevelWarn, "listener paused", func() []slog.Attr {
		return []slog.Attr{printable("listener", id), printable("error", reason.Error())}
	})
}

func (r *Recorder) notify(hook func(observe.Event), level slog.Level, message string, event observe.Event) {
	r.log(level, message, func() []slog.Attr { return describe(event) })
	if hook == nil {
		return
	}
	if err := r.guarded(func() { hook(event) }); err != nil {
		r.log(slog.LevelError, "hook panicked", func() []slog.Attr {
			return []slog.Attr{
				printable("link", event.ID), printable("event", message), printable("error", err.Error()),
			}
		})
	}
}

func describe(event observe.Event) []slog.Attr {
	attrs := []slog.Attr{
		printable("link", event.ID), printable("addr", event.Addr), slog.Duration("duration", event.Duration),
	}
	switch failure := event.Err; {
	case failure != nil:
		return append(attrs, printable("stage", string(failure.Stage)), printable("cause", string(failure.Cause)),
			slog.String("error", failure.Error()))
	case event.Stage != "":
		return append(attrs, printable("stage", string(event.Stage)))
	default:
		return attrs
	}
}

// printable escapes a value that a peer may have chosen, because the log's handler might not.
func printable(key, value string) slog.Attr { return slog.String(key, text.Printable(value)) }

func (r *Recorder) log(level slog.Level, message string, attrs func() []slog.Attr) {
	_ = r.guarded(func() { // If the handler panics, the panic can only be counted.
		if ctx := context.Background(); r.logger.Enabled(ctx, level) {
			r.logger.LogAttrs(ctx, level, message, attrs()...)
		}
	})
}

// guarded runs a user callback, and counts and returns any panic. Otherwise the panic would leave a link or the
// selector halfway through a step.
func (r *Recorder) guarded(callback func()) (panicked error) {
	defer func() {
		if panicked != nil {
			r.hookPanics.Add(1)
		}
	}()
	defer offload.Recover("the hook", &panicked)
	callback()
	return nil
}
