// Package backend distinguishes a refused login from an outage of the server's backend, such as a user database. The
// difference matters because a client gives up after a refusal, but tries again after an outage.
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

// Call runs call, which is the user's code. what names it in the error for a panic. A panic counts as an outage,
// because it says nothing about the credentials.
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
	case isNetworkFailure(err):
		fallback = linkerr.CredentialsUnavailable
	}
	return linkerr.From(err, fallback)
}

// isNetworkFailure reports whether err is a timeout, a cancellation or a network error. It does not accept every
// [net.Error], because syscall.Errno implements that interface. ENOENT for one user's key file must stay a refusal, or
// a client could tell which users exist.
func isNetworkFailure(err error) bool {
	if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() {
		return true
	}
	if request, ok := errors.AsType[*url.Error](err); ok && request.Op != "parse" {
		return true
	}
	return errors.As(err, new(*net.OpError)) ||
		errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}

// IsOutage reports whether a client should try again after failure.
func IsOutage(failure *linkerr.Error) bool {
	return failure.Retriable && failure.Cause != linkerr.BadCredentials
}
