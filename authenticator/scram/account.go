package scram

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/klink/klink/internal/saslsession/backend"
	"github.com/klink/klink/linkerr"
)

// account is what a server checks one login against: a user's credential, or a decoy.
type account struct {
	salt                 []byte
	iterations           int
	storedKey, serverKey []byte
	// refusal is set only for a decoy. It is returned at the last step, because an earlier failure would
	// reveal which users exist.
	refusal error
}

func (s server) findAccount(ctx context.Context, user string, keySize int) (account, error) {
	// The decoy is made for every user, so that an unknown user takes no longer than a known one.
	decoy := account{
		salt:       s.decoySalt(user),
		iterations: minIterations,
		storedKey:  randomBytes(keySize),
		refusal:    errInvalidProof,
	}

	credential, known, err := s.lookup(ctx, user)
	if err != nil {
		failure := backend.Explain(err, linkerr.CredentialsUnavailable)
		if backend.IsOutage(failure) {
			return account{}, failure
		}
		known, decoy.refusal = false, failure
	}
	if !known {
		if len(credential.Salt) > 0 {
			decoy.salt = credential.Salt
		}
		decoy.iterations = cmp.Or(credential.Iterations, decoy.iterations)
		return decoy, nil
	}
	found, err := accountOf(credential, keySize)
	if err != nil {
		decoy.refusal = linkerr.Errorf(linkerr.Config, "the %s credential of user %q is unusable: %w",
			s.hash, user, err)
		return decoy, nil
	}
	return found, nil
}

func accountOf(credential Credential, keySize int) (account, error) {
	found := account{salt: credential.Salt, iterations: credential.Iterations}
	if credential.Keys != nil {
		// Only a user who exists has keys. If a panic here reached the client as "try again", it would reveal
		// that the user exists.
		err := backend.Call("Keys", func() error {
			found.storedKey, found.serverKey = credential.Keys()
			return nil
		})
		if err != nil {
			return account{}, errors.Unwrap(err)
		}
	}
	if len(found.storedKey) != keySize || len(found.serverKey) != keySize {
		return account{}, fmt.Errorf("its keys have %d and %d bytes, not %d",
			len(found.storedKey), len(found.serverKey), keySize)
	}
	return found, checkKeyFactors(len(found.salt), found.iterations)
}
