package config

import (
	"cmp"
	"errors"
	"os"
	"regexp"
	"strings"

	"github.com/klink/klink"
	"github.com/klink/klink/certs"
)

const (
	keyStoreKey      = "ssl.keystore.location"
	keyStorePassword = "ssl.keystore.password"
	keyPassword      = "ssl.key.password"
	trustStoreKey    = "ssl.truststore.location"
	trustPassword    = "ssl.truststore.password"
)

// mayHoldSecret matches a path that has swallowed another setting, or that is really a key, in PEM or base64.
var mayHoldSecret = regexp.MustCompile(`(?i)-----BEGIN|=|(password|passphrase|secret)[\s:]|[a-z0-9+/]{64}`)

var (
	trustKeys = []string{"ssl.truststore.certificates", trustStoreKey, "ssl.ca.pem", "ssl.ca.location"}
	keyKeys   = []string{"ssl.keystore.key", keyStoreKey, "ssl.key.pem", "ssl.key.location"}
	chainKeys = []string{"ssl.keystore.certificate.chain", "ssl.certificate.pem", "ssl.certificate.location"}
)

// setStores opens the stores, and copies what they hold now into the TLS settings.
func (l *loader) setStores(config *klink.Config) {
	// Each is followed by itself, so that a broken key cannot keep a removed CA trusted.
	trust, identity := follow(l, (*loader).trustStore), follow(l, (*loader).identity)
	if l.err != nil || !isSet(trust.part) && !isSet(identity.part.KeyStore) {
		return
	}
	stores, err := openStores(trust, identity)
	var material *certs.Material
	if err == nil {
		material, err = stores.Current()
	}
	if err != nil {
		l.failStore(err)
		return
	}
	config.Stores, config.TLS.RootCAs, config.TLS.Certificates = stores, material.Roots, material.Identities
	for _, warning := range material.Warnings {
		l.warnAt(place{key: "stores"}, "%s", warning)
	}
}

func openStores(trust *follower[certs.Source], identity *follower[certs.Config]) (*certs.Stores, error) {
	current := func() (certs.Config, error) {
		settings, _, identityErr := identity.current()
		trustStore, _, trustErr := trust.current()
		settings.TrustStore = trustStore
		return settings, cmp.Or(identityErr, trustErr)
	}
	if trust.canChange || identity.canChange {
		return certs.OpenFrom(current)
	}
	settings, _ := current() // Nothing is read again, so nothing can fail.
	return certs.Open(settings)
}

func (l *loader) trustStore() certs.Source {
	key := l.pick(trustKeys...)
	source := l.store(key)
	switch {
	case key == "ssl.ca.location" && source.Path == "probe":
		return certs.Source{}
	case key == trustStoreKey:
		source.Password = l.get(trustPassword)
	}
	if isSet(source) {
		return source
	}
	if l.written(trustPassword) != "" {
		l.failf(trustPassword, "is set without %s, so the system's CAs would be trusted instead", trustStoreKey)
	}
	for _, empty := range trustKeys {
		if l.entries[empty] != nil && l.written(empty) == "" {
			l.warnf(empty, "is empty, so the system's CAs are trusted")
		}
	}
	return certs.Source{}
}

// identity returns the settings of the client's key and certificates.
func (l *loader) identity() (settings certs.Config) {
	key := l.pick(keyKeys...)
	settings.KeyStore = l.identityStore(key)
	hasKey := isSet(settings.KeyStore)
	if hasKey {
		settings.KeyPassword = l.get(keyPassword)
	}
	if hasKey && key == keyStoreKey {
		settings.KeyStore.Password = l.get(keyStorePassword)
		return settings
	}
	chainKey := l.pick(chainKeys...)
	settings.Chain = l.identityStore(chainKey)
	switch {
	case !hasKey && isSet(settings.Chain):
		l.failf(chainKey, "is set without its private key: add ssl.keystore.key, ssl.key.location or ssl.key.pem")
	case !hasKey && l.written(keyStorePassword) != "":
		l.failf(keyStorePassword, "is set without %s", keyStoreKey)
	}
	return settings
}

func (l *loader) identityStore(key string) certs.Source {
	store := l.store(key)
	if store.Path != "" {
		l.fail(l.checkLocalSecret(key, "the file of a key or its certificate"))
	}
	return store
}

func (l *loader) store(key string) certs.Source {
	value := l.get(key)
	switch {
	case value == "":
		return certs.Source{}
	case !strings.HasSuffix(key, ".location"):
		return certs.Source{Content: []byte(value)}
	case mayHoldSecret.MatchString(value) && !exists(value):
		// The error for a missing file would show the secret as its path.
		l.failf(key, "must be a path, and no file has this one: it may hold a key, or another setting after a backslash at the end of the line")
	}
	return certs.Source{Path: value}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isSet(source certs.Source) bool { return source.Path != "" || len(source.Content) > 0 }

// failStore blames the setting that the fault belongs to.
func (l *loader) failStore(err error) {
	key, passwords := l.pick(keyKeys...), []string{keyStorePassword, keyPassword}
	if fault, ok := errors.AsType[*certs.SourceError](err); ok {
		err = fault
		switch fault.Field {
		case "TrustStore":
			key, passwords = l.pick(trustKeys...), []string{trustPassword}
		case "Chain":
			key, passwords = l.pick(chainKeys...), nil
		case "KeyPassword":
			key = keyPassword
		}
	}
	failure := l.errorf(key, "%w", err)
	for _, password := range passwords {
		if e := l.entries[password]; e != nil && e.used && e.ambiguous {
			failure.Hint = l.dialect.ambiguity(e.place)
		}
	}
	l.fail(failure)
}
