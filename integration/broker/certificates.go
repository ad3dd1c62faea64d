package broker

import (
	"crypto/tls"
	"strings"

	"github.com/klink/klink/certs"
)

const (
	trustStoreFile     = "ca.pem"
	brokerKeyStoreFile = "broker.pem"
	clientKeyStoreFile = "client.pem"
)

// TLS returns a new client configuration that trusts the broker's CA and has no certificate.
func (b *Broker) TLS() *tls.Config { return &tls.Config{RootCAs: b.CA.Pool()} }

// MutualTLS is [Broker.TLS] with the trusted client certificate.
func (b *Broker) MutualTLS() *tls.Config {
	config := b.TLS()
	config.Certificates = []tls.Certificate{b.ClientCertificate}
	return config
}

func newCA() (*certs.Authority, error) { return certs.NewAuthority("klink test CA") }

func (b *Broker) writeCertificates() (err error) {
	if err := b.dir.write(trustStoreFile, b.CA.PEM()); err != nil {
		return err
	}
	if b.ClientCertificate, err = b.issue(clientKeyStoreFile, certs.Leaf{CommonName: "client"}); err != nil {
		return err
	}
	leaves := map[string]certs.Leaf{brokerKeyStoreFile: {CommonName: "broker", Hosts: []string{Host, loopback}}}
	for _, l := range b.config.Listeners {
		if l.Certificate != nil {
			leaves[l.keyStoreFile()] = *l.Certificate
		}
	}
	for file, leaf := range leaves {
		if _, err := b.issue(file, leaf); err != nil {
			return err
		}
	}
	return nil
}

func (b *Broker) issue(keyStoreFile string, leaf certs.Leaf) (tls.Certificate, error) {
	identity, err := b.CA.Issue(leaf)
	if err != nil {
		return tls.Certificate{}, err
	}
	store, err := certs.EncodePEM(identity)
	if err != nil {
		return tls.Certificate{}, err
	}
	return identity, b.dir.write(keyStoreFile, store)
}

func (l Listener) keyStoreFile() string { return "listener-" + strings.ToLower(l.Name) + ".pem" }
