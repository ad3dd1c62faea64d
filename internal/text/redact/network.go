package redact

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
)

// NetworkCause returns the part of a failed HTTP request's error that says why no server was reached, or nil. The
// rest is left out, since it may quote the URL or the reply.
func NetworkCause(err error) error {
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure
	}
	if failure, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return failure
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return context.DeadlineExceeded
	}
	return nil
}
