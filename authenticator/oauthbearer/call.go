package oauthbearer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/klink/klink/linkerr"
)

const (
	// callTimeout limits one fetch. It is above the usual timeouts of sources, so that their own errors are reported.
	callTimeout = 30 * time.Second
	// maxCalls bounds the goroutines that a source which never returns can hold.
	maxCalls = 16
)

// transientError marks a failed fetch that may succeed if it is repeated. The mark has no effect if the error wraps a
// [*linkerr.Error] that is not retriable.
type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

func isTransient(err error) bool {
	return errors.As(err, new(transientError)) && linkerr.From(err, linkerr.CredentialsUnavailable).Retriable
}

// abandonable wraps a user callback that may ignore its context. It runs the callback on another goroutine, and stops
// waiting after callTimeout. So a call that hangs does not block all later fetches.
func abandonable[T any](call func(context.Context) (T, error)) func(context.Context) (T, error) {
	type answer struct {
		value T
		err   error
	}
	running := make(chan struct{}, maxCalls)
	return func(ctx context.Context) (T, error) {
		var none T
		select {
		case running <- struct{}{}:
		default:
			return none, fmt.Errorf("%d calls of the token source have not returned", maxCalls)
		}
		answered := make(chan answer, 1)
		go func() {
			fetched, err := guarded(ctx, call)
			<-running
			answered <- answer{fetched, err}
		}()
		select {
		case got := <-answered:
			return got.value, got.err
		case <-time.After(callTimeout):
			return none, fmt.Errorf("the token source has not answered in %s", callTimeout)
		}
	}
}

// guarded turns a panic of call into an error. A fetch runs on its own goroutine, where no link would recover. The
// panic's value is not shown, because it may be a secret.
func guarded[T any](ctx context.Context, call func(context.Context) (T, error)) (fetched T, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("the token source panicked")
		}
	}()
	return call(ctx)
}
