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

// WithOverrides adds settings that win over the loaded ones. An override also wins over a different key for the same
// setting. Values are taken literally, as by [FromMap]. If several WithOverrides set one key, the last wins.
func WithOverrides(values map[string]string) Option {
	values = maps.Clone(values)
	return func(o *options) { maps.Copy(o.overrides, values) }
}

// WithPrefix reads the keys that start with prefix. Typical prefixes are:
//   - "spring.kafka." in a Spring file
//   - "producer." in a Connect worker's file
//   - a cluster's alias in a MirrorMaker 2 file
//   - "KAFKA_" in a file of environment variables
//
// Letter case and separators do not matter in those keys. The keys of [WithOverrides] take no prefix. An empty prefix
// changes nothing. It is an error if the prefix selects no key.
//
// If the prefix ends in a kind of client, the keys of the shorter prefix are read too. For example,
// "spring.kafka.producer." also reads the keys under "spring.kafka.". The key with the longer prefix wins.
func WithPrefix(prefix string) Option {
	return func(o *options) { o.scope.prefix = prefix }
}

// WithDefaultTrustStore sets the CAs to trust, instead of the system's, if the settings name no trust store. It
// corresponds to Java's system property javax.net.ssl.trustStore. The CAs verify both brokers and OAuth endpoints.
func WithDefaultTrustStore(store certs.Source) Option {
	store.Content = bytes.Clone(store.Content)
	return func(o *options) { o.defaultTrust = store }
}

// WithDialect forces a dialect, whatever keys the settings have.
func WithDialect(dialect Dialect) Option {
	return func(o *options) { o.dialect = dialect }
}

// WithJAASFile names a JAAS file. Its KafkaClient section is used if sasl.jaas.config is not set. It corresponds to
// Java's system property java.security.auth.login.config.
func WithJAASFile(path string) Option {
	return func(o *options) { o.jaasFile = path }
}

// WithoutProviders is for settings that someone else wrote. Such settings can log in only with the secrets that they
// contain, and not with the secrets of this machine. The load fails if the settings:
//   - use a config provider or a JAAS file
//   - name the file of a key, a key store, a token or an assertion
//   - use Kerberos, or this machine's cloud credentials
//   - name a token endpoint without https, since a local agent there may give out this machine's token
//   - choose a route, with klink.via or klink.connect.to
//
// Trust stores are still read, because their content is never sent.
func WithoutProviders() Option {
	return func(o *options) { o.noProviders = true }
}

// WithReloadFailure sets a function to call when a reload fails, because the settings file or a config provider's file
// cannot be used. The last good settings stay in use.
//
// report is called once for each new reason. It runs in the login, the handshake or the call of Stats that read the
// file. The calls for one load never overlap. report must not block, and must not call Stats.
func WithReloadFailure(report func(error)) Option {
	return func(o *options) { o.onFailure = report }
}

// WithMechanism adds a SASL mechanism. If sasl.mechanism is name, in any letter case, then build makes the mechanism.
// It may replace PLAIN or SCRAM.
//
// An error from build is shown to people, so it must not contain a secret. Use [Settings.Errorf] to point at the
// setting to correct.
//
// If build has read a setting from a file, and that setting changes, then the next login calls build again, on another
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
	opts := options{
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
			apply(&opts)
		}
	}
	return opts
}
