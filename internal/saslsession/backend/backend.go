// Package backend tells a refused login from an outage of what a server checks logins against, such as a user
// database. A refusal stops a client for good, and after an outage the client tries again.
package backend

import (
	"context"
	"errors"
	"net"
	"net/url"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/offload"
	"github.com/klink/klink/linkerr"
)

// Call runs the user's code, which what names. A panic in it is an outage, since it says nothing of the credentials.
func Call(what string, call func() error) (err error) {
	returned := false
	defer func() {
		if !returned {
			err = linkerr.New(linkerr.CredentialsUnavailable, err)
		}
	}()
	defer offload.Recover(what, &err)
	err = call()
	returned = true
	return err
}

// Explain gives a cause to an error from the user's code. The first rule that fits applies:
//
//  1. A [*linkerr.Error] keeps its cause.
//  2. An [*authenticator.Refusal] is bad-credentials.
//  3. A timeout or a network error is credentials-unavailable.
//  4. Any other error has the fallback cause.
func Explain(err error, fallback linkerr.Cause) *linkerr.Error {
	switch {
	case errors.As(err, new(*authenticator.Refusal)):
		fallback = linkerr.BadCredentials
	case unanswered(err):
		fallback = linkerr.CredentialsUnavailable
	}
	return linkerr.From(err, fallback)
}

// unanswered does not take every [net.Error], because a syscall.Errno is one. The ENOENT of one user's key file
// must stay a refusal, or a client could tell which users exist.
func unanswered(err error) bool {
	if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() {
		return true
	}
	if request, ok := errors.AsType[*url.Error](err); ok && request.Op != "parse" {
		return true
	}
	return errors.As(err, new(*net.OpError)) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}

// IsOutage reports whether a client should try again after failure.
func IsOutage(failure *linkerr.Error) bool {
	return failure.Retriable && failure.Cause != linkerr.BadCredentials
}
