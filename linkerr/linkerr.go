// Package linkerr says what failed on a link, where, and what to do about it.
//
// Most callers ask one of two questions:
//
//	errors.Is(err, linkerr.BadCredentials) // was it this cause?
//	linkerr.IsRetriable(err)               // can a new link succeed?
package linkerr

import (
	"errors"
	"fmt"
	"strings"

	"github.com/klink/klink/internal/text"
)

// Stage is a step in the life of a link. The strings are stable.
type Stage string

// The stages, in the order that a link passes through them.
const (
	StageConfig Stage = "config"
	StageDNS    Stage = "dns"
	StageTCP    Stage = "tcp"
	StageTLS    Stage = "tls"
	StageSASL   Stage = "sasl"
	StageData   Stage = "data"
)

// Error is the failure of a link. It never holds a secret.
//
// A nil *Error has no cause and is not retriable. It is therefore safe to pass a nil field of this type to
// [errors.Is] or [IsRetriable].
type Error struct {
	// Addr is the peer's address as it was dialled, or the remote address of an accepted link.
	Addr  string
	Stage Stage
	Cause Cause
	// Hint is one line on what to do. If the cause is a guess, the hint says so.
	Hint string
	// Retriable reports whether a new link with the same settings can succeed.
	Retriable bool
	// Err is the detail. It may be nil.
	Err error
}

// New returns an error with the default Hint and Retriable for cause. A layer or a mechanism may leave the address and
// the stage empty, and the link fills them in.
func New(cause Cause, err error) *Error {
	usual := usualAdvice[cause]
	return &Error{Cause: cause, Hint: usual.hint, Retriable: usual.retriable, Err: err}
}

// Errorf is [New] with the detail formatted as by [fmt.Errorf].
func Errorf(cause Cause, format string, args ...any) *Error {
	return New(cause, fmt.Errorf(format, args...))
}

// From returns a copy of the *Error in err's chain, or else a new one with the fallback cause.
func From(err error, fallback Cause) *Error {
	if known, ok := errors.AsType[*Error](err); ok && known != nil {
		copied := *known
		return &copied
	}
	return New(fallback, err)
}

// At returns a copy of e in which an empty address or stage is filled in.
func (e *Error) At(addr string, stage Stage) *Error {
	if e == nil {
		return nil
	}
	located := *e
	if located.Addr == "" {
		located.Addr = addr
	}
	if located.Stage == "" {
		located.Stage = stage
	}
	return &located
}

// Error returns one printable line: address, stage, cause, detail and hint.
func (e *Error) Error() string {
	if e == nil {
		return "<nil>"
	}
	var parts []string
	for _, part := range []string{"klink", e.Addr, string(e.Stage), string(e.Cause)} {
		if part != "" && (len(parts) == 0 || part != parts[len(parts)-1]) {
			parts = append(parts, part)
		}
	}
	if e.Err != nil {
		parts = append(parts, e.Err.Error())
	}
	line := text.Printable(strings.Join(parts, ": "))
	if e.Hint != "" {
		line += " (" + text.Printable(e.Hint) + ")"
	}
	return line
}

// Unwrap returns the detail.
func (e *Error) Unwrap() error {
	if e == nil {
		return nil
	}
	return e.Err
}

// Is reports whether target is e's [Cause].
func (e *Error) Is(target error) bool { return e != nil && target == error(e.Cause) }

// Temporary returns Retriable. Kafka clients call it to decide whether to try again.
func (e *Error) Temporary() bool { return e != nil && e.Retriable }

// IsRetriable reports whether err is the failure of a link, and a new link with the same settings can succeed.
func IsRetriable(err error) bool {
	failure, _ := errors.AsType[*Error](err)
	return failure != nil && failure.Retriable
}
