package echo

import (
	"crypto/tls"
	"fmt"
	"net"

	"github.com/klink/klink/certs"
)

const loopback = "127.0.0.1"

// Identity is a throwaway CA and the server's key store, both in PEM.
type Identity struct {
	CA, KeyStore []byte
}

// NewIdentity returns an identity for the loopback address.
func NewIdentity() (Identity, error) {
	ca, err := certs.NewAuthority("bench")
	if err != nil {
		return Identity{}, err
	}
	leaf, err := ca.Issue(certs.Leaf{Hosts: []string{loopback}})
	if err != nil {
		return Identity{}, err
	}
	keyStore, err := certs.EncodePEM(leaf)
	return Identity{CA: ca.PEM(), KeyStore: keyStore}, err
}

// Listen returns a TLS listener on a free port. It refuses any cipher but the one that all clients must share.
func (id Identity) Listen() (net.Listener, error) {
	leaf, err := tls.X509KeyPair(id.KeyStore, id.KeyStore)
	if err != nil {
		return nil, err
	}
	return tls.Listen("tcp", loopback+":0", &tls.Config{
		Certificates:                []tls.Certificate{leaf},
		VerifyConnection:            checkCipher,
		DynamicRecordSizingDisabled: true,
		// This is the one key exchange that every client has.
		CurvePreferences: []tls.CurveID{tls.X25519},
		// Only some clients would resume, and so do less work for their links.
		SessionTicketsDisabled: true,
	})
}

// cipherError names what a client negotiated in place of the common cipher.
type cipherError struct{ version, suite uint16 }

func (e cipherError) Error() string {
	return fmt.Sprintf("a client negotiated %s with %s, and all must use TLS 1.3 with TLS_AES_128_GCM_SHA256",
		tls.VersionName(e.version), tls.CipherSuiteName(e.suite))
}

func checkCipher(state tls.ConnectionState) error {
	if state.Version != tls.VersionTLS13 || state.CipherSuite != tls.TLS_AES_128_GCM_SHA256 {
		return cipherError{state.Version, state.CipherSuite}
	}
	return nil
}
