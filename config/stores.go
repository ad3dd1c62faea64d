package config

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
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
	caPathKey        = "ssl.ca.location"
	caTextKey        = "ssl.ca.pem"
)

// mayHoldSecret matches a path that includes another setting, or that is really a key in PEM or base64.
var mayHoldSecret = regexp.MustCompile(`(?i)-----BEGIN|=|(password|passphrase|secret)[\s:]|[a-z0-9+/]{64}`)

var (
	trustKeys = []string{"ssl.truststore.certificates", trustStoreKey, caTextKey, caPathKey}
	keyKeys   = []string{"ssl.keystore.key", keyStoreKey, "ssl.key.pem", "ssl.key.location"}
	chainKeys = []string{"ssl.keystore.certificate.chain", "ssl.certificate.pem", "ssl.certificate.location"}
)

// setStores opens the stores, and copies what they hold now into the TLS settings.
func (l *loader) setStores(config *klink.Config) {
	// Each has its own reloader, so that a broken key store cannot keep a removed CA trusted.
	trust, identity := newReloader(l, (*loader).trust), newReloader(l, (*loader).identity)
	if l.err != nil || !isSet(trust.part.TrustStore) && !isSet(identity.part.KeyStore) {
		return
	}
	stores, err := openStores(trust, identity)
	if errors.Is(err, certs.ErrNoKey) && l.pick(keyKeys...) == keyStoreKey {
		// Java accepts a key store without a key, and can then connect to a listener that asks for no certificate.
		l.warnf(keyStoreKey, "%v, so no certificate is sent: if it is a trust store, name it in %s",
			err, trustStoreKey)
		stores, err = openStores(trust, &reloader[certs.Config]{})
	}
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
		l.warnAt(position{key: "stores"}, "%s", warning)
	}
}

func openStores(trust, identity *reloader[certs.Config]) (*certs.Stores, error) {
	current := func() (certs.Config, error) {
		settings, _, identityErr := identity.current()
		trusted, _, trustErr := trust.current()
		settings.TrustStore, settings.ExtraTrust = trusted.TrustStore, trusted.ExtraTrust
		return settings, cmp.Or(identityErr, trustErr)
	}
	if trust.canChange || identity.canChange {
		return certs.OpenFrom(current)
	}
	settings, _ := current() // Nothing is read again, so nothing can fail.
	return certs.Open(settings)
}

// trust returns the settings of the trusted CAs. As in librdkafka, ssl.ca.pem adds to ssl.ca.location.
func (l *loader) trust() certs.Config {
	key := l.pick(trustKeys...)
	both := l.peek(caPathKey) != "" && l.peek(caTextKey) != "" &&
		l.entries[caPathKey].priority == l.entries[caTextKey].priority
	switch {
	case !both || key != caPathKey && key != caTextKey:
		return certs.Config{TrustStore: l.trustStore(key)}
	case l.get(caPathKey) == "probe": // librdkafka looks for the system's CAs only if it has no others.
		return certs.Config{TrustStore: l.trustStore(caTextKey)}
	}
	return certs.Config{TrustStore: l.trustStore(caPathKey), ExtraTrust: l.store(caTextKey)}
}

func (l *loader) trustStore(key string) certs.Source {
	source := l.store(key)
	switch {
	case key == caPathKey && source.Path == "probe":
		return certs.Source{}
	case key == trustStoreKey:
		source.Password = l.get(trustPassword)
	}
	if isSet(source) {
		return source
	}
	if l.peek(trustPassword) != "" {
		l.failf(trustPassword, "is set without %s, so the system's CAs would be trusted instead", trustStoreKey)
	}
	if isSet(l.source.opts.defaultTrust) {
		return l.source.opts.defaultTrust
	}
	for _, empty := range trustKeys {
		if l.entries[empty] != nil && l.peek(empty) == "" {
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
	case !hasKey && l.peek(keyStorePassword) != "":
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
	case strings.HasPrefix(value, "classpath:"):
		l.failf(key, "names a resource on Java's class path, which klink cannot search: give the path of the file")
	case mayHoldSecret.MatchString(value) && !exists(withoutFileScheme(value)):
		// The error for a missing file would show the secret as its path.
		l.failf(key,
			"must be a path, and no file has this one: it may hold a key, "+
				"or another setting after a backslash at the end of the line")
	}
	return certs.Source{Path: withoutFileScheme(value)}
}

// withoutFileScheme returns the path of a location as Spring writes it, such as file:/etc/ca.jks or file:///C:/ca.jks.
func withoutFileScheme(location string) string {
	path, isURL := strings.CutPrefix(location, "file:")
	if !isURL {
		return location
	}
	path = strings.TrimPrefix(path, "//")
	if rest := strings.TrimPrefix(path, "/"); filepath.VolumeName(rest) != "" {
		return rest
	}
	return cmp.Or(path, location) // An empty path would leave the system's CAs trusted.
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isSet(source certs.Source) bool { return source.Path != "" || len(source.Content) > 0 }

// failStore fails the load with an error from package certs, and points at the setting that caused it.
func (l *loader) failStore(err error) {
	key, passwords := l.pick(keyKeys...), []string{keyStorePassword, keyPassword}
	if sourceErr, ok := errors.AsType[*certs.SourceError](err); ok {
		err = sourceErr
		switch sourceErr.Field {
		case "TrustStore":
			key, passwords = l.pick(trustKeys...), []string{trustPassword}
			switch caPath := l.entries[caPathKey]; {
			case l.peek(key) == "":
				l.fail(position{key: "the default trust store (javax.net.ssl.trustStore)"}.errorf("%w", err))
			case key == caTextKey && caPath != nil && caPath.used && l.get(caPathKey) != "probe":
				key = caPathKey // Both are set, so ssl.ca.location is the TrustStore and ssl.ca.pem the ExtraTrust.
			}
		case "ExtraTrust":
			key, passwords = caTextKey, nil
		case "Chain":
			key, passwords = l.pick(chainKeys...), nil
		case "KeyPassword":
			key = keyPassword
		}
	}
	failure := l.errorf(key, "%w", err)
	for _, password := range passwords {
		if e := l.entries[password]; e != nil && e.used {
			failure.Hint = cmp.Or(l.adviceOn(e, e.position), failure.Hint)
		}
	}
	l.fail(failure)
}
