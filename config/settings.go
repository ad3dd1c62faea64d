package config

import (
	"maps"
	"slices"
	"time"

	"github.com/klink/klink/certs"
)

// Settings is what the builder given to [WithMechanism] or [WithServerMechanism] may read. It is valid only until
// the builder returns, and for one goroutine. The zero value has no keys.
//
// A key or a JAAS option that the builder reads counts as used. A security setting that nothing reads gets
// a warning, or an error if it names a Java class to log in with, such as sasl.login.callback.handler.class.
// A value that cannot be read fails the load, whatever the builder returns.
type Settings struct {
	loader *loader
}

func (s Settings) read() *loader {
	if s.loader == nil {
		return newSource("", nil, Java, nil, options{}).firstLoader()
	}
	return s.loader
}

// Dialect returns the dialect of the settings.
func (s Settings) Dialect() Dialect { return s.read().dialect }

// Get returns a key's value, after providers and trimming, or "" if it is missing.
func (s Settings) Get(key string) string { return s.read().get(key) }

// Pick returns which of several keys for one thing counts: an override, or else the dialect's own if it is
// set. List Java's first and librdkafka's last. With none set, it is the dialect's own.
func (s Settings) Pick(key string, others ...string) string {
	return s.read().pick(append([]string{key}, others...)...)
}

// Bool returns a key's value, or fallback if it is missing or empty.
func (s Settings) Bool(key string, fallback bool) bool { return s.read().boolean(key, fallback) }

// Milliseconds returns a key's value, which must not be negative, or fallback if it is missing or empty.
func (s Settings) Milliseconds(key string, fallback time.Duration) time.Duration {
	if value, set := s.read().milliseconds(key, 0); set {
		return value
	}
	return fallback
}

// JAASModule returns the class of the login module in sasl.jaas.config or the JAAS file, or "" if there is
// neither.
func (s Settings) JAASModule() string { return s.read().loginModule().Name }

// JAASOption returns an option of the login module, or "" if it is missing.
func (s Settings) JAASOption(name string) string { return s.read().loginModule().option(name) }

// JAASOptionNames returns the names of the login module's options, sorted. It counts none as used.
func (s Settings) JAASOptionNames() []string {
	return slices.Sorted(maps.Keys(s.read().loginModule().Options))
}

// CheckLocalSecret returns an error if the program has passed [WithoutProviders]. A builder calls it before it
// uses a secret of this machine, such as a file or a cloud identity. The error is placed at key, and what
// names the secret, as in "a token file".
func (s Settings) CheckLocalSecret(key, what string) error {
	return s.read().checkLocalSecret(key, what)
}

// DefaultTrustStore returns the store given to [WithDefaultTrustStore]. A builder uses it in place of the system's CAs.
func (s Settings) DefaultTrustStore() certs.Source { return s.read().source.chosen.defaultTrust }

// ReloadFailure returns a function that passes an error to the one given to [WithReloadFailure], if there is one.
// It is for a mechanism that reloads something itself. Any goroutine may call it, also after the builder has returned.
func (s Settings) ReloadFailure() func(error) { return s.read().source.report }

// Warnf adds a warning that starts with the file, the line and the key. The key need not be set. For a JAAS
// option it is "sasl.jaas.config", which also stands for a JAAS file. Put no secret in the text.
func (s Settings) Warnf(key, format string, args ...any) { s.read().warnf(key, format, args...) }

// Errorf returns an error for the builder to return. It is placed as by [Settings.Warnf], and takes %w.
func (s Settings) Errorf(key, format string, args ...any) error {
	return s.read().errorf(key, format, args...)
}
