// Package slowkey gives a TLS handshake a fixed CPU cost on every machine, to simulate a large RSA key.
package slowkey

import (
	"crypto"
	"crypto/tls"
	"io"
	"time"
)

// Wrap returns identity with a key that keeps a processor busy for cost in each signature.
func Wrap(identity tls.Certificate, cost time.Duration) tls.Certificate {
	identity.PrivateKey = signer{identity.PrivateKey.(crypto.Signer), cost}
	return identity
}

type signer struct {
	crypto.Signer
	cost time.Duration
}

func (s signer) Sign(random io.Reader, digest []byte, options crypto.SignerOpts) ([]byte, error) {
	for began := time.Now(); time.Since(began) < s.cost; {
		continue
	}
	return s.Signer.Sign(random, digest, options)
}
