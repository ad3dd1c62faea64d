package plain

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
)

// Users returns a verify function for [Server] over a fixed set of passwords, keyed by user name. It does the
// same work for an unknown user as for a wrong password. A user with an empty password cannot log in.
// Later changes to the map have no effect.
func Users(passwords map[string]string) func(ctx context.Context, user, password string) (bool, error) {
	// Digests have one length, so that comparing them does not reveal a password's.
	digests := make(map[string][sha256.Size]byte, len(passwords))
	for user, password := range passwords {
		if password != "" {
			digests[user] = sha256.Sum256([]byte(password))
		}
	}
	return func(_ context.Context, user, password string) (bool, error) {
		want, known := digests[user]
		got := sha256.Sum256([]byte(password))
		return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && known, nil
	}
}
