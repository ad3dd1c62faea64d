package config

import (
	"bytes"
	"errors"
	"maps"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/certs"
)

// Option changes how settings are loaded. A nil Option changes nothing.
type Option func(*options)

type options struct {
	dialect      Dialect
	overrides    map[string]string
	scope        scope
	jaasFile     string
	defaultTrust certs.Source
	noProviders  bool
	onFailure    func(error)
	mechanisms   map[string]builder
	// handlers has the builders that replace a Java callback handler, by the name of its class.
	handlers map[string]builder

	// server is set by [LoadServer], and serverMechanisms has those of [WithServerMechanism].
	server           bool
	serverMechanisms map[string]serverBuilder
}

type builder func(*loader) (authenticator.Mechanism, error)

// WithOverrides adds settings that win over those loaded, also over another name for the same thing. Their
// values are taken as by [FromMap]. Of several calls, the later wins key by key.
func WithOverrides(values map[string]string) Option {
	values = maps.Clone(values)
	return func(o *options) { maps.Copy(o.overrides, values) }
}

// WithPrefix reads the keys that start with prefix, such as "spring.kafka." in a Spring file, "producer." in a
// Connect worker's, a cluster's alias in MirrorMaker 2's, or "KAFKA_" in a file of variables. Letter case and
// separators do not matter in those keys. Overrides have no prefix. An empty prefix changes nothing.
//
// A prefix that ends in a kind of client, as "spring.kafka.producer." does, also reads the keys of the shorter
// prefix. The key with the longer prefix wins. It is an error if no key is read.
func WithPrefix(prefix string) Option {
	return func(o *options) { o.scope.prefix = prefix }
}

// WithDefaultTrustStore names the CAs that replace the system's where the settings have no trust store, as
// Java's system property javax.net.ssl.trustStore does. They apply to brokers and to a token endpoint.
func WithDefaultTrustStore(store certs.Source) Option {
	store.Content = bytes.Clone(store.Content)
	return func(o *options) { o.defaultTrust = store }
}

// WithDialect forces a dialect, whatever keys the settings have.
func WithDialect(dialect Dialect) Option {
	return func(o *options) { o.dialect = dialect }
}

// WithJAASFile names the file whose KafkaClient section is used where sasl.jaas.config is not set, as
// Java's system property java.security.auth.login.config does.
func WithJAASFile(path string) Option {
	return func(o *options) { o.jaasFile = path }
}

// WithoutProviders is for settings that someone else wrote. They can then log in only with the secrets that
// they hold themselves. It is an error if they need a config provider, the file of a key, a key store or a
// token, a JAAS file, or Kerberos, or if they choose a route.
// Trust stores are still read, since nothing of them is sent.
func WithoutProviders() Option {
	return func(o *options) { o.noProviders = true }
}

// WithReloadFailure has report called when a file of settings, or of a provider, is read again and cannot be used.
// The last good settings stay in use. It is called once for each new reason, by the login, the handshake or the
// call of Stats that read the file. The calls for one load never overlap. It must not block, or call Stats.
func WithReloadFailure(report func(error)) Option {
	return func(o *options) { o.onFailure = report }
}

// WithMechanism has build make the mechanism where sasl.mechanism is name, in any letter case. It may
// replace PLAIN or SCRAM. An error from build is shown to people, so it must not hold a secret; one made by
// [Settings.Errorf] points at the setting to correct.
//
// If a setting that build has read comes from a file and changes, the next login calls build again, on another
// goroutine. The calls for one load never overlap.
func WithMechanism(name string, build func(Settings) (authenticator.Mechanism, error)) Option {
	return func(o *options) {
		o.mechanisms[mechanismKey(name)] = func(l *loader) (authenticator.Mechanism, error) {
			if build == nil {
				return nil, errors.New("WithMechanism was given no builder")
			}
			return build(Settings{l})
		}
	}
}

func collect(given []Option) options {
	chosen := options{
		overrides: map[string]string{},
		handlers:  map[string]builder{},
		mechanisms: map[string]builder{
			"PLAIN":                  (*loader).plain,
			string(scram.HashSHA256): scramBuilder(scram.HashSHA256, scram.SHA256),
			string(scram.HashSHA512): scramBuilder(scram.HashSHA512, scram.SHA512),
		},
		serverMechanisms: map[string]serverBuilder{
			"PLAIN":                  plainServer,
			string(scram.HashSHA256): scramServer(scram.HashSHA256),
			string(scram.HashSHA512): scramServer(scram.HashSHA512),
		},
	}
	for _, apply := range given {
		if apply != nil {
			apply(&chosen)
		}
	}
	return chosen
}
