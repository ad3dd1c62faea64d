package scram

import (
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
