package saslsession

import "github.com/klink/klink/internal/offload"

// guarded runs code that calls a mechanism, and turns its panic into an error.
func guarded(call func() error) (err error) {
	defer offload.Recover("the mechanism", &err)
	if err = call(); err != nil {
		_ = err.Error() // A nil pointer in an error must panic here, and not where the error is used.
	}
	return err
}
