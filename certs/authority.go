package certs

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"time"
)

const (
	// clockSkew backdates certificates, so that a peer whose clock is behind accepts them.
	clockSkew = time.Hour
	// throwawayLifetime is longer than any test or demo, and long enough to cause no warning about expiry.
	throwawayLifetime = 90 * 24 * time.Hour
)

// Authority is a throwaway certificate authority for tests and demos. Its key exists only in memory. A zero or nil
// Authority has no certificate: its pool is empty, and Issue returns an error.
type Authority struct {
	certificate *x509.Certificate
	sign        func(template *x509.Certificate, key crypto.PublicKey) (*x509.Certificate, error)
}

// Leaf describes a certificate to issue. The certificate is valid for both clients and servers.
type Leaf struct {
	CommonName string
	// Hosts are the DNS names and IP addresses that the certificate is valid for.
	Hosts []string
	// NotAfter is the end of its validity, which may be in the past. Zero means in 90 days.
	NotAfter time.Time
	// Key is the private key. Nil means a new ECDSA P-256 key.
	Key crypto.Signer
}

// NewAuthority returns a self-signed CA with the given common name.
func NewAuthority(name string) (*Authority, error) {
	key, err := newKey()
	if err != nil {
		return nil, err
	}
	template := newTemplate(name, time.Time{})
	template.IsCA = true
	template.KeyUsage = x509.KeyUsageCertSign | x509.KeyUsageCRLSign
	root, err := create(template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	sign := func(template *x509.Certificate, subjectKey crypto.PublicKey) (*x509.Certificate, error) {
		return create(template, root, subjectKey, key)
	}
	return &Authority{certificate: root, sign: sign}, nil
}

// Certificate returns the CA's own certificate.
func (a *Authority) Certificate() *x509.Certificate {
	if a == nil {
		return nil
	}
	return a.certificate
}

// Pool returns a new pool that trusts this CA alone.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	if a.Certificate() != nil {
		pool.AddCert(a.certificate)
	}
	return pool
}

// PEM returns the CA's certificate as a PEM trust store.
func (a *Authority) PEM() []byte {
	if a.Certificate() == nil {
		return nil
	}
	return encodeCertificate(a.certificate.Raw)
}

// Issue returns a certificate signed by the CA, with its key.
func (a *Authority) Issue(leaf Leaf) (tls.Certificate, error) {
	if a.Certificate() == nil {
		return tls.Certificate{}, errors.New("certs: the authority was not made by NewAuthority")
	}
	key := leaf.Key
	if key == nil {
		var err error
		if key, err = newKey(); err != nil {
			return tls.Certificate{}, err
		}
	}
	template := newTemplate(leaf.CommonName, leaf.NotAfter)
	template.KeyUsage = x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	for _, host := range leaf.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	issued, err := a.sign(template, key.Public())
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.Certificate{Certificate: [][]byte{issued.Raw}, PrivateKey: key, Leaf: issued}, nil
}

// EncodePEM returns a key store as Kafka reads it: the unencrypted PKCS#8 key, then the chain.
func EncodePEM(identity tls.Certificate) ([]byte, error) {
	key, err := x509.MarshalPKCS8PrivateKey(identity.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("certs: encode key: %w", err)
	}
	store := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	for _, der := range identity.Certificate {
		store = append(store, encodeCertificate(der)...)
	}
	return store, nil
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func newKey() (crypto.Signer, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("certs: generate key: %w", err)
	}
	return key, nil
}

func newTemplate(commonName string, notAfter time.Time) *x509.Certificate {
	start := time.Now()
	if notAfter.IsZero() {
		notAfter = start.Add(throwawayLifetime)
	}
	if notAfter.Before(start) {
		start = notAfter
	}
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: commonName},
		NotBefore:             start.Add(-clockSkew),
		NotAfter:              notAfter,
		BasicConstraintsValid: true,
	}
}

func create(
	template, parent *x509.Certificate, subjectKey crypto.PublicKey, signer crypto.Signer,
) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, parent, subjectKey, signer)
	if err != nil {
		return nil, fmt.Errorf("certs: sign %q: %w", template.Subject.CommonName, err)
	}
	return x509.ParseCertificate(der)
}
