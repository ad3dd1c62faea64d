package netconn

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"

	"github.com/klink/klink/linkerr"
)

// Kafka clients decide from an error's type whether to drop the connection, and whether to try again:
//
//	sarama    drops it after net.ErrClosed, or a net.Error that is no timeout
//	franz-go  tries again after net.ErrClosed or Temporary, and forgets a coordinator after a *net.OpError of "dial"
//	kafka-go  tries again after Temporary, or after io.EOF from Read

// asClosed returns the failure of a link, as a call on its connection reports it.
func asClosed(failure *linkerr.Error) *linkerr.Error {
	final := *failure
	if final.Err == nil {
		final.Err = net.ErrClosed
	}
	// These would pass for the end of the caller's own deadline or context, which leaves a connection usable.
	for _, callersOwn := range []error{os.ErrDeadlineExceeded, context.DeadlineExceeded, context.Canceled} {
		if errors.Is(final.Err, callersOwn) {
			final.Err = errors.New(final.Err.Error())
		}
	}
	final.Err = closedError{final.Err, final.Retriable}
	return &final
}

// closedError is the first [net.Error] in the chain, so that one below, such as ETIMEDOUT, is not taken for a deadline.
type closedError struct {
	error
	retriable bool
}

func (closedError) Is(target error) bool { return target == net.ErrClosed }
func (closedError) Timeout() bool        { return false }
func (e closedError) Temporary() bool    { return e.retriable }
func (e closedError) Unwrap() error      { return e.error }

// writeTimeout is a [net.Error] in its own right, since callers assert that type. The link has ended.
type writeTimeout struct{ error }

func (writeTimeout) Is(target error) bool { return target == net.ErrClosed }
func (writeTimeout) Timeout() bool        { return true }
func (writeTimeout) Temporary() bool      { return true }
func (e writeTimeout) Unwrap() error      { return e.error }

// isDeadline tells a deadline from ETIMEDOUT, which is how TCP gives up on a peer that has gone silent.
func isDeadline(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout() && !errors.As(err, new(syscall.Errno))
}
