package certs

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/klink/klink/certs/internal/keystore"
	"github.com/klink/klink/certs/internal/keystore/pbe"
	"github.com/klink/klink/internal/text"
)

// ErrNoKey is wrapped by the error for a key store that has no private key.
var ErrNoKey = keystore.ErrNoKey

// plan lists the sources of either the keys or the trusted CAs, and says how to load them. It has no origins if those
// sources are not set.
type plan struct {
	origins []origin
	load    func([]file) (Material, error)
}

func planKeys(config Config) (plan, error) {
	keys, err := newOrigin("KeyStore", "key store", config.KeyStore)
	if err != nil {
		return plan{}, err
	}
	chain, err := newOrigin("Chain", "certificate chain", config.Chain)
	if err != nil {
		return plan{}, err
	}
	var origins []origin
	switch {
	case keys.isSet() && chain.isSet():
		origins = []origin{keys, chain}
	case keys.isSet():
		origins = []origin{keys}
	case chain.isSet():
		err := fmt.Errorf("the certificate chain %v has no key store to go with it", chain.Source)
		return plan{}, &SourceError{Field: keys.field, Err: err}
	}
	return plan{origins: origins, load: func(files []file) (Material, error) {
		return loadKeys(files[0], files[len(files)-1], config.KeyPassword)
	}}, nil
}

// loadKeys loads the identities. keyFile and chainFile are the same if one file has both the keys and the chains.
func loadKeys(keyFile, chainFile file, keyPassword string) (Material, error) {
	keys, err := keyFile.parse(&pbe.Budget{})
	if err != nil {
		return Material{}, keyFile.sourceError(err)
	}
	chains, warnings := keys, []string(nil)
	if chainFile.field != keyFile.field {
		if chains, err = chainFile.parse(&pbe.Budget{}); err != nil {
			return Material{}, chainFile.sourceError(err)
		}
		warnings = chainFile.label(chains.Warnings)
	}
	identities, err := keys.Identities(cmp.Or(keyPassword, keyFile.Password), chains)
	switch {
	case errors.Is(err, pbe.ErrWrongPassword) && keyPassword == "":
		err = fmt.Errorf("%w: no key password is set, so the store's was tried", err)
		fallthrough
	case errors.Is(err, pbe.ErrWrongPassword), errors.Is(err, keystore.ErrNoPassword):
		return Material{}, &SourceError{Field: "KeyPassword", Err: keyFile.sourceError(err).Err}
	case errors.Is(err, keystore.ErrNoCertificate) && chains != keys:
		err = fmt.Errorf("no certificate matches the key in %v", keyFile.Source)
		return Material{}, chainFile.sourceError(withWarnings(err, chains.Warnings))
	case err != nil:
		return Material{}, keyFile.sourceError(withWarnings(err, keys.Warnings))
	}
	return Material{Identities: identities, Warnings: append(keyFile.label(keys.Warnings), warnings...)}, nil
}

func planTrust(config Config) (plan, error) {
	trust, err := newOrigin("TrustStore", "trust store", config.TrustStore)
	if err != nil || !trust.isSet() {
		return plan{}, err
	}
	trust.mayBeDirectory = true
	origins := []origin{trust}
	extra, err := newOrigin("ExtraTrust", "trust store", config.ExtraTrust)
	if err != nil {
		return plan{}, err
	} else if extra.isSet() {
		origins = append(origins, extra)
	}
	return plan{origins: origins, load: func(files []file) (Material, error) { return loadTrust(trust, files) }}, nil
}

func loadTrust(trust origin, files []file) (Material, error) {
	var stores []*keystore.Store
	var warnings, labelled []string
	warn := func(f file, warning string) {
		warnings, labelled = append(warnings, warning), append(labelled, f.label([]string{warning})...)
	}
	var budget pbe.Budget // A directory counts as one store.
	for _, f := range files {
		store, err := f.parse(&budget)
		switch {
		case err != nil && f.member == "":
			return Material{}, f.sourceError(err)
		case err != nil:
			warn(f, fmt.Sprintf("%s is left out: %v", f.member, err))
			continue
		}
		stores = append(stores, store)
		for _, warning := range store.Warnings {
			warn(f, strings.TrimPrefix(f.member+": ", ": ")+warning)
		}
	}
	roots := keystore.Trusted(stores, x509.ExtKeyUsageServerAuth)
	clientRoots := keystore.Trusted(stores, x509.ExtKeyUsageClientAuth)
	if len(roots) == 0 && len(clientRoots) == 0 {
		return Material{}, trust.sourceError(withWarnings(errors.New("it has no certificate"), warnings))
	}
	return Material{Roots: poolOf(roots), ClientRoots: poolOf(clientRoots), Trusted: roots, Warnings: labelled}, nil
}

func poolOf(roots []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, root := range roots {
		pool.AddCert(root)
	}
	return pool
}

func (f file) parse(budget *pbe.Budget) (*keystore.Store, error) {
	if f.err != nil {
		return nil, f.err
	}
	return keystore.Parse(f.data, f.Password, budget)
}

// withWarnings adds the warnings to err, because an entry that was left out may be the one that is missing.
func withWarnings(err error, warnings []string) error {
	if len(warnings) == 0 {
		return err
	}
	return fmt.Errorf("%w (%s)", err, strings.Join(warnings, "; "))
}

func (o origin) sourceError(err error) *SourceError {
	return &SourceError{Field: o.field, Err: fmt.Errorf("%s %v: %w", o.noun, o.Source, err)}
}

func (o origin) label(warnings []string) []string {
	var labelled []string
	for _, warning := range warnings {
		labelled = append(labelled, text.Printable(fmt.Sprintf("%s %v: %s", o.noun, o.Source, warning)))
	}
	return labelled
}
