package config

import (
	"errors"
	"maps"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/scram"
)

// Option changes how settings are loaded. A nil Option changes nothing.
type Option func(*options)

type options struct {
	dialect     Dialect
	overrides   map[string]string
	jaasFile    string
	noProviders bool
	mechanisms  map[string]builder
}

type builder func(*loader) (authenticator.Mechanism, error)

// WithOverrides adds settings that win over those loaded, also over another name for the same thing. Their
// values are taken as by [FromMap]. Of several calls, the later wins key by key.
func WithOverrides(values map[string]string) Option {
	values = maps.Clone(values)
	return func(o *options) { maps.Copy(o.overrides, values) }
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
// token, a JAAS file, or Kerberos. Trust stores are still read, since nothing of them is sent.
func WithoutProviders() Option {
	return func(o *options) { o.noProviders = true }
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
		mechanisms: map[string]builder{
			"PLAIN":                  (*loader).plain,
			string(scram.HashSHA256): scramBuilder(scram.HashSHA256, scram.SHA256),
			string(scram.HashSHA512): scramBuilder(scram.HashSHA512, scram.SHA512),
		},
	}
	for _, apply := range given {
		if apply != nil {
			apply(&chosen)
		}
	}
	return chosen
}
