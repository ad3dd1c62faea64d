package scram

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"

	xdg "github.com/xdg-go/scram"

	"github.com/klink/klink/linkerr"
)

// Credential is what a server stores in place of a password, for one user and one [Hash]. Make one with
// [NewCredential], or fill it in from storage.
type Credential struct {
	// Salt has 1 to 1,024 bytes.
	Salt []byte
	// Iterations is between 4,096 and 1,000,000.
	Iterations int
	// Keys returns RFC 5802's StoredKey and ServerKey. It is a function so that printing a Credential,
	// or anything that holds one, cannot show them.
	Keys func() (storedKey, serverKey []byte)
}

// NewCredential derives a credential from a password, with a random salt of 32 bytes. Kafka's default for iterations is
// 4,096, which is also the minimum.
func NewCredential(hash Hash, password string, iterations int) (Credential, error) {
	return deriveCredential(hash, password, randomBytes(sha256.Size), iterations)
}

// Users returns a lookup function for [Server] over a fixed set of passwords, keyed by user name. It derives every
// credential before it returns, with 4,096 iterations, so that the time of a lookup does not reveal which users exist.
// A user with an empty password cannot log in.
func Users(hash Hash, passwords map[string]string) func(ctx context.Context, user string) (Credential, bool, error) {
	saltFor := newSalter()
	keys := make(map[string]func() (storedKey, serverKey []byte), len(passwords))
	for user, password := range passwords {
		if password == "" {
			continue
		}
		credential, err := deriveCredential(hash, password, saltFor(user), minIterations)
		if err != nil {
			return func(context.Context, string) (Credential, bool, error) { return Credential{}, false, err }
		}
		keys[user] = credential.Keys
	}
	return func(_ context.Context, user string) (Credential, bool, error) {
		// An unknown user gets a salt too, so that servers that share this lookup agree on it.
		userKeys, known := keys[user]
		return Credential{Salt: saltFor(user), Iterations: minIterations, Keys: userKeys}, known, nil
	}
}

func deriveCredential(hash Hash, password string, salt []byte, iterations int) (Credential, error) {
	newHash, err := hash.generator()
	if err != nil {
		return Credential{}, err
	}
	if password == "" {
		return Credential{}, linkerr.Errorf(linkerr.Config, "the %s password is empty", hash)
	}
	if err = checkKeyFactors(len(salt), iterations); err != nil {
		return Credential{}, linkerr.New(linkerr.Config, err)
	}
	factors := xdg.KeyFactors{Salt: string(salt), Iters: iterations}
	derived, err := deriveKeys(libraryClient(newHash, "", password), factors)
	if err != nil {
		return Credential{}, err
	}
	keys := func() ([]byte, []byte) { return bytes.Clone(derived.StoredKey), bytes.Clone(derived.ServerKey) }
	return Credential{Salt: salt, Iterations: iterations, Keys: keys}, nil
}

// newSalter returns a function that derives a salt from a user name. The salt is unpredictable, and the function always
// returns the same salt for the same name.
func newSalter() func(user string) []byte {
	secret := randomBytes(sha256.Size)
	return func(user string) []byte { return sign(sha256.New, secret, user) }
}

func randomBytes(size int) []byte {
	random := make([]byte, size)
	_, _ = rand.Read(random) // It never returns an error.
	return random
}
