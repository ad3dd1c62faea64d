package scram

import (
	"crypto/sha256"
	"crypto/sha512"
	"hash"

	"github.com/klink/klink/linkerr"
)

// Hash chooses the variant of SCRAM. Its value is the mechanism's name.
type Hash string

// The variants that Kafka has. A broker stores a user's credential for each one separately.
const (
	HashSHA256 Hash = "SCRAM-SHA-256"
	HashSHA512 Hash = "SCRAM-SHA-512"
)

type hashFunc = func() hash.Hash

func (h Hash) generator() (hashFunc, error) {
	switch h {
	case HashSHA256:
		return sha256.New, nil
	case HashSHA512:
		return sha512.New, nil
	}
	return nil, linkerr.Errorf(linkerr.Config, "%q is neither %s nor %s", string(h), HashSHA256, HashSHA512)
}
