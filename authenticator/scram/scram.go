// Package scram is SASL/SCRAM-SHA-256 and SCRAM-SHA-512 (RFC 5802, RFC 7677) as Kafka implements them.
// Most users call [SHA512] or [SHA256]:
//
//	klink.Config{TLS: tlsConfig, SASL: scram.SHA512("alice", password)}
//
// [From] is for a password that rotates. [DelegationToken] is for a token that a broker issued. [Server] checks logins.
//
// Share one mechanism between links. Deriving a key from a password is slow by design, so a mechanism caches its keys
// for all its links. The cache holds up to 64 passwords with 64 salts each.
//
// The client refuses a server that does not prove that it has the user's keys. It also refuses a server that asks for
// fewer than 4,096 or more than 1,000,000 iterations. Both errors have the cause server-unverified.
//
// As in Kafka, names and passwords are not normalised (no SASLprep), and there is no channel binding.
// The client uses github.com/xdg-go/scram.
package scram

import (
	"fmt"

	xdg "github.com/xdg-go/scram"

	"github.com/klink/klink/linkerr"
)

// Hash chooses the variant of SCRAM. Its value is the mechanism's name.
type Hash string

// The variants that Kafka has. A broker stores a user's credential for each one separately.
const (
	HashSHA256 Hash = "SCRAM-SHA-256"
	HashSHA512 Hash = "SCRAM-SHA-512"
)

type hashFunc = xdg.HashGeneratorFcn

func (h Hash) generator() (hashFunc, error) {
	switch h {
	case HashSHA256:
		return xdg.SHA256, nil
	case HashSHA512:
		return xdg.SHA512, nil
	}
	return nil, linkerr.Errorf(linkerr.Config, "%q is neither %s nor %s", string(h), HashSHA256, HashSHA512)
}

const (
	// minIterations is the minimum in RFC 7677 and in Kafka. With fewer, an impostor server would get a proof against
	// which it can cheaply test passwords.
	minIterations = 4096
	// maxIterations bounds the CPU that a server can make a client spend, since a derivation cannot be
	// interrupted. Kafka stores at most 16,384, and librdkafka stops at this same figure, so a server
	// that asked for more would already shut out most clients.
	maxIterations = 1_000_000
	// maxSaltSize bounds a cached key, which keeps its salt. Kafka's salts have about 26 bytes.
	maxSaltSize = 1024
)

func checkKeyFactors(saltSize, iterations int) error {
	if iterations < minIterations || iterations > maxIterations {
		return fmt.Errorf("an iteration count of %d is outside %d to %d", iterations, minIterations, maxIterations)
	}
	if saltSize == 0 || saltSize > maxSaltSize {
		return fmt.Errorf("a salt of %d bytes is outside 1 to %d", saltSize, maxSaltSize)
	}
	return nil
}
