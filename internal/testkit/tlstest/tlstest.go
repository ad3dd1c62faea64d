// Package tlstest has the certificates and settings that the tests of TLS share.
package tlstest

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/certs"
)

// Host is the name in a server's certificate.
const Host = "broker.test"

// Versions are the TLS versions that Kafka supports.
var Versions = []uint16{tls.VersionTLS12, tls.VersionTLS13}

// CA is an authority whose failures end the test.
type CA struct {
	*certs.Authority
	tb testing.TB
}

// NewCA returns an authority with the given common name.
func NewCA(tb testing.TB, name string) CA {
	authority, err := certs.NewAuthority(name)
	require.NoError(tb, err)
	return CA{authority, tb}
}

// Identity returns one new certificate, in the form that a tls.Config holds.
func (ca CA) Identity(leaf certs.Leaf) []tls.Certificate {
	identity, err := ca.Issue(leaf)
	require.NoError(ca.tb, err)
	return []tls.Certificate{identity}
}

// Configs returns settings that agree on version, with no client certificate.
func (ca CA) Configs(version uint16) (client, server *tls.Config) {
	client = &tls.Config{RootCAs: ca.Pool(), MaxVersion: version}
	server = &tls.Config{
		Certificates: ca.Identity(certs.Leaf{CommonName: "broker", Hosts: []string{Host}}),
		ClientCAs:    ca.Pool(),
		MaxVersion:   version,
	}
	return client, server
}

var rsaKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

// RSAKey returns the same key each time, since one is slow to make.
func RSAKey(tb testing.TB) *rsa.PrivateKey {
	key, err := rsaKey()
	require.NoError(tb, err)
	return key
}

// Alert returns the unencrypted record of a fatal alert.
func Alert(code byte) []byte { return []byte{21, 3, 3, 0, 2, 2, code} }
