package oauthbearer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/klink/klink/linkerr"
)

const (
	// callTimeout limits one fetch. It is above the timeouts that sources usually have, so that their own errors are seen.
	callTimeout = 30 * time.Second
	// maxCalls bounds the goroutines that a source which never returns can hold.
	maxCalls = 16
)

// transientError is a failure of a fetch that may be over a moment later, unless it says that it is not retriable.
type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

func isTransient(err error) bool {
	return errors.As(err, new(transientError)) && linkerr.From(err, linkerr.CredentialsUnavailable).Retriable
}

// abandonable makes a fetch of a call that may not heed its context, so that one which hangs does not stop all
// later ones.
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

// guarded recovers because no link's guard covers a fetch. What the source panicked with may be a secret.
func guarded[T any](ctx context.Context, call func(context.Context) (T, error)) (fetched T, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("the token source panicked")
		}
	}()
	return call(ctx)
}
