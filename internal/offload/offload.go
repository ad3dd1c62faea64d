// Package offload runs slow code and user callbacks off the polling goroutine, and turns their panics into errors.
package offload

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/klink/klink/linkerr"
)

// Job runs one function at a time on a separate goroutine. The zero Job is idle. Its methods are not safe for
// concurrent use.
type Job[T any] struct {
	result chan T
	cancel context.CancelFunc
}

// Start runs work on a new goroutine. That goroutine calls wake once [Job.Take] can return the result.
func (j *Job[T]) Start(parent context.Context, wake func(), work func(context.Context) T) {
	ctx, cancel := context.WithCancel(parent)
	result := make(chan T, 1)
	j.result, j.cancel = result, cancel
	go func() {
		result <- work(ctx)
		wake()
	}()
}

// GrowStack gives a new goroutine a stack of 16 KiB at once. Without it the stack doubles several times, deep inside a
// handshake or a login, and each time the runtime must copy and adjust every frame.
//
// Start does not call it, because name lookups are jobs too, and no queue limits how many of those run at once.
//
//go:noinline
func GrowStack() {
	var frame [10 << 10]byte
	keep(frame[:])
}

//go:noinline
func keep([]byte) {}

// Running reports whether the job has been started, and has been neither taken nor cancelled since.
func (j *Job[T]) Running() bool { return j.result != nil }

// Take returns the result and makes the job idle. If no result is available, ok is false. Take never blocks.
func (j *Job[T]) Take() (result T, ok bool) {
	select {
	case result = <-j.result:
		j.Cancel()
		return result, true
	default:
		return result, false
	}
}

// Cancel cancels the work's context, discards its result and makes the job idle. It does not wait for the work.
func (j *Job[T]) Cancel() {
	if j.cancel != nil {
		j.cancel()
	}
	*j = Job[T]{}
}

// Recover must be deferred. It stores a panic in *err, as an error that names what as the code that panicked. It
// treats a returned error that holds a nil pointer as a panic too.
func Recover(what string, err *error) {
	value := recover()
	if value == nil && *err != nil {
		value = tryError(*err)
	}
	if value != nil {
		*err = Panicked(what, value)
	}
}

// Panicked returns an error that describes a panic. It quotes the value only if that is a runtime error, because any
// other value may hold a secret.
func Panicked(what string, value any) error {
	if err, ok := value.(runtime.Error); ok {
		return fmt.Errorf("%s panicked: %w", what, err)
	}
	return fmt.Errorf("%s panicked with a %T", what, value)
}

// tryError uses err once, and returns the panic that this causes, if any. An error that holds a nil pointer thus
// panics here, and not later on the polling goroutine.
func tryError(err error) (panicked any) {
	defer func() { panicked = recover() }()
	_ = err.Error()
	if own, ok := errors.AsType[*linkerr.Error](err); ok {
		_ = *own // The methods of a nil *linkerr.Error do not panic, but reading its Cause would.
	}
	return nil
}
