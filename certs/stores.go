package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
)

// Source is where a store is kept: at Path, or else in Content. The zero Source is none.
// Its format is recognised by content.
type Source struct {
	Path    string
	Content []byte
	// Password opens a PKCS#12 or JKS store.
	Password string
}

// Settings say where keys and trust come from.
type Settings struct {
	// KeyStore has the private keys and, unless Chain is set, their certificates.
	KeyStore Source
	// Chain has the certificates of a key that is kept apart from them.
	Chain Source
	// KeyPassword decrypts the keys. The default is the key store's password.
	KeyPassword string
	// TrustStore has the CAs that replace the system's. Its Path may be a directory.
	TrustStore Source
}

// Material is keys and trust at one moment. It never changes.
type Material struct {
	// Identities is empty without a key store.
	Identities []tls.Certificate
	// Roots is nil without a trust store.
	Roots *x509.CertPool
	// Warnings name what was left out, and why.
	Warnings []string
}

// Stores is key and trust material that follows its files. It is safe for concurrent use.
type Stores struct{}

// Open loads the stores.
func Open(Settings) (*Stores, error) { return nil, errors.ErrUnsupported }

// Current returns the material, loaded anew if a file has changed; until then it is the same pointer.
// If the files cannot be used as they are now, it returns the last good material together with the reason.
func (*Stores) Current() (*Material, error) { return nil, errors.ErrUnsupported }

// SourceError is why [Open] failed.
type SourceError struct {
	// Setting is the field of [Settings] at fault: "KeyStore", "Chain", "KeyPassword" or "TrustStore".
	Setting string
	Err     error
}

func (e *SourceError) Error() string { return e.Err.Error() }

// Unwrap returns the reason.
func (e *SourceError) Unwrap() error { return e.Err }
