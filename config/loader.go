package config

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/klink/klink"
	"github.com/klink/klink/config/internal/keys"
	"github.com/klink/klink/config/internal/provider"
	"github.com/klink/klink/internal/text"
	"github.com/klink/klink/linkerr"
)

// maxWarnings fills a screen; a file that earns more is not a settings file.
const maxWarnings = 50

// loader is one load in progress. It keeps the first failure and carries on, so that reading a setting
// needs no error check.
type loader struct {
	source    *source
	dialect   Dialect
	readFile  provider.ReadFile
	providers *provider.Set

	// entries has the setting that counts for each key, and ordered has the same in the order written.
	entries map[string]*entry
	ordered []*entry
	login   *loginModule
	// loginKey is the key that login is read from. On a server, each mechanism may have its own.
	loginKey string
	// asked collects the settings that are read, for [record].
	asked inputs

	warnings []string
	err      error
}

// newLoader copies the entries, since a load changes them.
func newLoader(from *source, given []*entry, readFile provider.ReadFile) *loader {
	l := &loader{source: from, dialect: from.chosen.dialect, readFile: readFile, entries: map[string]*entry{}}
	l.asked.keys, l.loginKey = map[string]bool{}, jaasKey
	all := slices.Concat(selected(given), mapEntries(from.chosen.overrides, true))
	for i := range all {
		e := new(*all[i])
		all[i] = e
		earlier := l.entries[e.key]
		replaces := earlier != nil && earlier.line > 0 && earlier.level == e.level &&
			trim(earlier.value) != trim(e.value)
		if replaces && (keys.Security(e.key) || from.chosen.server && keys.ServerSecurity(e.key)) {
			l.warnAt(e.place, "replaces the value on line %d", earlier.line)
		}
		l.entries[e.key], e.original = e, e.value
	}
	l.ordered = slices.DeleteFunc(all, func(e *entry) bool { return l.entries[e.key] != e })
	l.providers = provider.NewSet(l.providerSetting, readFile, from.chosen.noProviders)
	return l
}

// providerSetting is not recorded: what counts for a reload is the value that a provider gives.
func (l *loader) providerSetting(key string) string {
	if e := l.entries[key]; e != nil {
		return trim(e.original)
	}
	return ""
}

func (l *loader) load() (klink.Config, error) {
	if err := l.dialect.check(); err != nil {
		return klink.Config{}, err
	}
	l.checkPrefix()
	config := klink.Config{Brokers: l.brokers(), ClientID: l.clientID(), Options: l.selectorOptions()}
	config.Via, config.ConnectTo = l.route()
	l.source.brokers = slices.Clone(config.Brokers)
	protocol := l.oneOf(protocolKey, "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
	if protocol == "PLAINTEXT" {
		l.checkPlaintext()
	}
	if protocol == "SSL" || protocol == "SASL_SSL" {
		l.setTLS(&config)
	}
	if protocol == "SASL_PLAINTEXT" || protocol == "SASL_SSL" {
		config.SASL = l.followMechanism()
		config.AllowCleartext = protocol == "SASL_PLAINTEXT"
	}
	if l.err != nil {
		return klink.Config{}, l.withMisspelling(l.err)
	}
	l.reviewUnused(config)
	config.Warnings = l.warnings
	config.Dialect = string(l.dialect)
	return config, nil
}

// placeOf also serves for a key that is not set, and for a login module from a JAAS file.
func (l *loader) placeOf(key string) place {
	if key == jaasKey && l.login != nil {
		return l.login.place
	}
	if e := l.entries[key]; e != nil {
		return e.place
	}
	missing := place{key: key}
	if len(l.ordered) > 0 {
		missing.file = l.ordered[0].file
	}
	return missing
}

func (l *loader) errorf(key, format string, args ...any) *linkerr.Error {
	failure := l.placeOf(key).errorf(format, args...)
	if e := l.entries[key]; e != nil {
		failure.Hint = cmp.Or(l.adviceOn(e, place{key: e.name()}), failure.Hint)
	}
	return failure
}

func (l *loader) fail(err error) {
	if l.err == nil {
		l.err = err
	}
}

func (l *loader) failf(key, format string, args ...any) { l.fail(l.errorf(key, format, args...)) }

func (l *loader) warnf(key, format string, args ...any) { l.warnAt(l.placeOf(key), format, args...) }

func (l *loader) warnAt(at place, format string, args ...any) {
	switch {
	case len(l.warnings) < maxWarnings:
		l.warnings = append(l.warnings, text.Printable(at.String()+": "+fmt.Sprintf(format, args...)))
	case len(l.warnings) == maxWarnings:
		l.warnings = append(l.warnings, "further warnings are left out")
	}
}
