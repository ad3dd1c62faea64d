package config

import (
	"maps"
	"slices"
	"time"

	"github.com/klink/klink/certs"
)

// Settings gives a builder access to the settings. See [WithMechanism], [WithHandler] and [WithServerMechanism]. It is
// valid only until the builder returns, and is not safe for concurrent use. The zero value has no keys.
//
// A key or a JAAS option that the builder reads is marked as used. On a client, an unused security setting gets a
// warning. It is an error if that setting names a Java class to log in with, such as sasl.login.callback.handler.class.
// On a listener, an unused security setting is an error.
//
// If a method cannot parse or expand a value, the load fails, whatever the builder returns.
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

// Get returns a key's value, or "" if the key is missing. References to config providers are replaced, and blanks at
// both ends are removed. In the [Librdkafka] dialect, Get does not trim a key that ends in "password" or "secret".
func (s Settings) Get(key string) string { return s.read().get(key) }

// Pick chooses among several keys for the same setting, and returns the key to read. List Java's key first and
// librdkafka's last.
//
// Among the keys that are set, an override wins, then the key with the longest prefix, and then the dialect's own key.
// If no key is set, Pick returns the dialect's own key.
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

// JAASOptionNames returns the names of the login module's options, sorted. It marks none of them as used.
func (s Settings) JAASOptionNames() []string {
	return slices.Sorted(maps.Keys(s.read().loginModule().Options))
}

// CheckLocalSecret returns an error if the program has passed [WithoutProviders]. A builder must call it before it uses
// a secret of this machine, such as a file or a cloud identity. The error points at key. The argument what describes
// the secret, for example "a token file".
func (s Settings) CheckLocalSecret(key, what string) error {
	return s.read().checkLocalSecret(key, what)
}

// DefaultTrustStore returns the store given to [WithDefaultTrustStore], or the zero Source. A builder should use it
// instead of the system's CAs.
func (s Settings) DefaultTrustStore() certs.Source { return s.read().source.opts.defaultTrust }

// ReloadFailure returns a function that passes an error to the callback of [WithReloadFailure], if there is one. It is
// for a mechanism that reloads something itself. Any goroutine may call the function, even after the builder has
// returned.
func (s Settings) ReloadFailure() func(error) { return s.read().source.report }

// Warnf adds a warning that starts with the file, the line and the key. The key need not be set. For a JAAS option,
// pass the key "sasl.jaas.config", even if the option is in a JAAS file. The text must not contain a secret.
func (s Settings) Warnf(key, format string, args ...any) { s.read().warnf(key, format, args...) }

// Errorf returns an error for the builder to return. It starts with the file, the line and the key, as in
// [Settings.Warnf]. The format may use %w.
func (s Settings) Errorf(key, format string, args ...any) error {
	return s.read().errorf(key, format, args...)
}
