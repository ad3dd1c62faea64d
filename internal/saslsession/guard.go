package saslsession

import "github.com/klink/klink/internal/offload"

// guarded runs code that calls a mechanism, and turns its panic into an error.
func guarded(call func() error) (err error) {
	defer offload.Recover("the mechanism", &err)
	return call()
}
