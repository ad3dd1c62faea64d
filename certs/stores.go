// Package certs loads the keys and the trusted CAs for TLS links. Most users call [Open], which reads key stores and
// trust stores in PEM, DER, PKCS#7, PKCS#12, JKS or JCEKS, and reloads their files when they change:
//
//	stores, err := certs.Open(certs.Config{TrustStore: certs.Source{Path: "ca.pem"}})
//	cfg := klink.Config{TLS: &tls.Config{}, Stores: stores}
//
// [NewAuthority] makes a throwaway CA for tests and demos.
package certs

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klink/klink/internal/text"
	"github.com/klink/klink/observe"
)

// Source is where a store is: in the file at Path or, if Path is empty, in Content. The zero Source means no store. The
// format is detected from the content.
type Source struct {
	Path    string
	Content []byte
	// Password opens a PKCS#12, JKS or JCEKS store. A password without a Path or Content is an error, so that a path
	// that was left empty by mistake is noticed.
	Password string
}

func (s Source) isSet() bool { return s.Path != "" || len(s.Content) > 0 }

func (s Source) equal(other Source) bool {
	return s.Path == other.Path && s.Password == other.Password && bytes.Equal(s.Content, other.Content)
}

// hasContentForPath reports whether PEM text was pasted into Path.
func (s Source) hasContentForPath() bool { return strings.Contains(s.Path, "-----BEGIN") }

// String returns the path, "(inline)" or "none". It never shows the content or the password.
func (s Source) String() string {
	switch {
	case !s.isSet():
		return "none"
	case s.Path == "" || s.hasContentForPath():
		return "(inline)"
	default:
		return text.Printable(s.Path)
	}
}

// GoString is [Source.String], so that %#v prints no secret either.
func (s Source) GoString() string { return "certs.Source(" + s.String() + ")" }

// Config says where the keys and the trusted CAs come from.
type Config struct {
	// KeyStore has the private keys and, unless Chain is set, their certificates.
	KeyStore Source
	// Chain has the certificates for the keys, if they are not in KeyStore.
	Chain Source
	// KeyPassword decrypts the keys. The default is the key store's password.
	KeyPassword string
	// TrustStore has the CAs that replace the system's. Its Path may be a directory.
	TrustStore Source
	// ExtraTrust has CAs to trust in addition to those of TrustStore. It is ignored if TrustStore is not set.
	ExtraTrust Source
}

// String returns the paths of KeyStore, Chain and TrustStore. It never shows content or passwords.
func (c Config) String() string {
	return fmt.Sprintf("key store %v, chain %v, trust store %v", c.KeyStore, c.Chain, c.TrustStore)
}

// GoString is [Config.String], so that %#v prints no secret either.
func (c Config) GoString() string { return "certs.Config(" + c.String() + ")" }

func (c Config) equal(other Config) bool {
	return c.KeyStore.equal(other.KeyStore) && c.Chain.equal(other.Chain) && c.TrustStore.equal(other.TrustStore) &&
		c.ExtraTrust.equal(other.ExtraTrust) && c.KeyPassword == other.KeyPassword
}

func (c Config) clone() Config {
	for _, source := range []*Source{&c.KeyStore, &c.Chain, &c.TrustStore, &c.ExtraTrust} {
		source.Content = bytes.Clone(source.Content)
	}
	return c
}

// Material is a snapshot of the keys and the trusted CAs. A reload makes a new Material. Callers share it, and must not
// modify it.
type Material struct {
	// Identities has each private key with its chain. It is empty without a key store.
	Identities []tls.Certificate
	// Roots verifies servers. It is nil without a trust store.
	Roots *x509.CertPool
	// ClientRoots verifies clients. It differs from Roots only if a TRUSTED CERTIFICATE block limits a CA to one use.
	ClientRoots *x509.CertPool
	// Trusted lists the certificates in Roots.
	Trusted []*x509.Certificate
	// Warnings name what was left out, and why.
	Warnings []string
}

// String counts the identities, and prints no key.
func (m Material) String() string {
	return fmt.Sprintf("%d identities, trust store: %t, warnings: %q", len(m.Identities), m.Roots != nil, m.Warnings)
}

// GoString is [Material.String], so that %#v prints no key either.
func (m Material) GoString() string { return "certs.Material(" + m.String() + ")" }

// Stores holds keys and trusted CAs, and reloads them when their files change. It is safe for concurrent use. The zero
// value holds nothing.
type Stores struct {
	// current is a closure so that fmt cannot print the keys.
	current   func() (*Material, error)
	canChange bool
	reloads   func() observe.Reloads
}

// Open loads the stores. Its error is a [*SourceError].
func Open(config Config) (*Stores, error) {
	config = config.clone()
	canChange := config.KeyStore.Path != "" || config.Chain.Path != "" ||
		config.TrustStore.Path != "" || config.ExtraTrust.Path != ""
	return open(func() (Config, error) { return config, nil }, canChange)
}

// OpenFrom is like [Open], for passwords, paths or content that change. Each [Stores.Current] calls config, and the
// calls never overlap.
//
// If config fails, it must return its last good Config together with the error. A later Config cannot remove a key
// store or a trust store: Current then keeps the last good material, and returns an error.
func OpenFrom(config func() (Config, error)) (*Stores, error) {
	if config == nil {
		return nil, &SourceError{Err: errors.New("OpenFrom was given no function")}
	}
	return open(config, true)
}

func open(source func() (Config, error), canChange bool) (*Stores, error) {
	var mu sync.Mutex
	keys, trust := &reloader{newPlan: planKeys}, &reloader{newPlan: planTrust}
	material := &Material{}
	var reloads observe.Reloads
	stores := &Stores{canChange: canChange, current: func() (*Material, error) {
		mu.Lock()
		defer mu.Unlock()
		config, err := source()
		if err != nil {
			err = &SourceError{Err: err}
		}
		// Keys and CAs are reloaded separately, so that a broken key store cannot keep a removed CA trusted.
		now := time.Now()
		keyConfig := Config{KeyStore: config.KeyStore, Chain: config.Chain, KeyPassword: config.KeyPassword}
		newKeys := keys.refresh(keyConfig, now)
		newTrust := trust.refresh(Config{TrustStore: config.TrustStore, ExtraTrust: config.ExtraTrust}, now)
		if newKeys || newTrust {
			material = &Material{
				Identities:  keys.good.Identities,
				Roots:       trust.good.Roots,
				ClientRoots: trust.good.ClientRoots,
				Trusted:     trust.good.Trusted,
				Warnings:    slices.Concat(keys.good.Warnings, trust.good.Warnings),
			}
		}
		err = cmp.Or(keys.err, trust.err, err)
		reloads = reloads.After(err)
		return material, err
	}, reloads: func() observe.Reloads {
		mu.Lock()
		defer mu.Unlock()
		return reloads
	}}
	if _, err := stores.Current(); err != nil {
		return nil, err
	}
	return stores, nil
}

// CanChange reports whether the material comes from a file, or from the function given to [OpenFrom].
func (s *Stores) CanChange() bool { return s != nil && s.canChange }

// Current returns the material, after reloading any file that has changed. It returns the same pointer until something
// changes.
//
// If the files cannot be used as they are now, it returns the last good material together with a [*SourceError].
//
// While nothing changes, a call usually costs one stat for each file. The files are also read once a minute, and at
// each call in the 2 seconds after a write, to catch a change that keeps a file's size and time.
func (s *Stores) Current() (*Material, error) {
	if s == nil || s.current == nil {
		return noMaterial, nil
	}
	return s.current()
}

// Reloads checks the files as [Stores.Current] does. It reports whether they can be used now, and how often they have
// become unusable.
func (s *Stores) Reloads() observe.Reloads {
	if s == nil || s.current == nil {
		return observe.Reloads{}
	}
	_, _ = s.current() // current records a failure in the counts.
	return s.reloads()
}

var noMaterial = &Material{}

// SourceError says why a store cannot be used.
type SourceError struct {
	// Field names the field of [Config] that caused the error: "KeyStore", "Chain", "KeyPassword", "TrustStore" or
	// "ExtraTrust". It is empty if the function given to [OpenFrom] is nil, has failed, or has removed a store.
	Field string
	Err   error
}

// Error returns the reason, as one printable line.
func (e *SourceError) Error() string {
	if e.Err == nil {
		return "a store cannot be used"
	}
	return text.Printable(e.Err.Error())
}

// Unwrap returns the reason.
func (e *SourceError) Unwrap() error { return e.Err }
