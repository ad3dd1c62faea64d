// Package offload runs slow or foreign code away from the goroutine that polls.
package offload

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/klink/klink/linkerr"
)

// Job is at most one function running on a goroutine of its own. The zero Job is idle.
type Job[T any] struct {
	result chan T
	cancel context.CancelFunc
}

// Start runs work, and calls wake once its result can be taken.
func (j *Job[T]) Start(parent context.Context, wake func(), work func(context.Context) T) {
	ctx, cancel := context.WithCancel(parent)
	result := make(chan T, 1)
	j.result, j.cancel = result, cancel
	go func() {
		result <- work(ctx)
		wake()
	}()
}

// Running reports whether a result is still to be taken.
func (j *Job[T]) Running() bool { return j.result != nil }

// Take returns the result if there is one, which leaves the job idle.
func (j *Job[T]) Take() (result T, ok bool) {
	select {
	case result = <-j.result:
		j.Cancel()
		return result, true
	default:
		return result, false
	}
}

// Cancel ends the work's context and forgets it, without waiting.
func (j *Job[T]) Cancel() {
	if j.cancel != nil {
		j.cancel()
	}
	*j = Job[T]{}
}

// Recover must be deferred, and turns a panic in what is named into *err.
func Recover(what string, err *error) {
	value := recover()
	if value == nil && *err != nil {
		value = tryError(*err)
	}
	if value != nil {
		*err = Panicked(what, value)
	}
}

// Panicked describes a panic. Only the runtime's messages are kept, since any other value may hold a secret.
func Panicked(what string, value any) error {
	if err, ok := value.(runtime.Error); ok {
		return fmt.Errorf("%s panicked: %w", what, err)
	}
	return fmt.Errorf("%s panicked with a %T", what, value)
}

// tryError makes a nil pointer in an error panic here, and not where the error is used.
func tryError(err error) (panicked any) {
	defer func() { panicked = recover() }()
	_ = err.Error()
	if own, ok := errors.AsType[*linkerr.Error](err); ok {
		_ = *own // Its methods bear a nil, but it has no cause to give a link.
	}
	return nil
}
