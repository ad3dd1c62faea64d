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

// asClosed converts the failure of a link to the error that Read or Write returns, which matches [net.ErrClosed].
func asClosed(failure *linkerr.Error) *linkerr.Error {
	final := *failure
	if final.Err == nil {
		final.Err = net.ErrClosed
	}
	// Keep only the text of these errors. A client would mistake them for its own deadline or cancellation, and would
	// go on using the connection.
	for _, callersOwn := range []error{os.ErrDeadlineExceeded, context.DeadlineExceeded, context.Canceled} {
		if errors.Is(final.Err, callersOwn) {
			final.Err = errors.New(final.Err.Error())
		}
	}
	final.Err = closedError{final.Err, final.Retriable}
	return &final
}

// closedError is the first [net.Error] in the chain. It hides any deeper one, such as ETIMEDOUT, which a client would
// mistake for its own deadline.
type closedError struct {
	error
	retriable bool
}

func (closedError) Is(target error) bool { return target == net.ErrClosed }
func (closedError) Timeout() bool        { return false }
func (e closedError) Temporary() bool    { return e.retriable }
func (e closedError) Unwrap() error      { return e.error }

// writeTimeout is the error of a write that has timed out and ended the link. It implements [net.Error] itself, because
// callers use a type assertion and not errors.As.
type writeTimeout struct{ error }

func (writeTimeout) Is(target error) bool { return target == net.ErrClosed }
func (writeTimeout) Timeout() bool        { return true }
func (writeTimeout) Temporary() bool      { return true }
func (e writeTimeout) Unwrap() error      { return e.error }

// isDeadline reports whether err means that a deadline has passed. It is false for ETIMEDOUT, which means that TCP has
// given up on a silent peer.
func isDeadline(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout() && !errors.As(err, new(syscall.Errno))
}
