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

// maxWarnings is about one screen. A file that causes more warnings is probably not a settings file.
const maxWarnings = 50

// loader is one load in progress. It keeps the first failure in err and continues, so that reading a setting needs no
// error check.
type loader struct {
	source    *source
	dialect   Dialect
	readFile  provider.ReadFile
	providers *provider.Set

	// entries has the winning entry for each key. ordered has the same entries, by rising priority and then in the
	// order written.
	entries map[string]*entry
	ordered []*entry
	login   *loginModule
	// loginKey is the key that login is read from. On a server, each mechanism may have its own.
	loginKey string
	// asked collects the settings that a build reads, for [record].
	asked inputs

	warnings []string
	err      error
}

// newLoader copies the entries, because a load modifies them.
func newLoader(from *source, given []*entry, readFile provider.ReadFile) *loader {
	l := &loader{source: from, dialect: from.opts.dialect, readFile: readFile, entries: map[string]*entry{}}
	l.asked.keys, l.loginKey = map[string]bool{}, jaasKey
	all := slices.Concat(selected(given), mapEntries(from.opts.overrides, true))
	for i := range all {
		e := new(*all[i])
		all[i] = e
		earlier := l.entries[e.key]
		replaces := earlier != nil && earlier.line > 0 && earlier.priority == e.priority &&
			trim(earlier.value) != trim(e.value)
		if replaces && (keys.Security(e.key) || from.opts.server && keys.ServerSecurity(e.key)) {
			l.warnAt(e.position, "replaces the value on line %d", earlier.line)
		}
		l.entries[e.key], e.original = e, e.value
	}
	l.ordered = slices.DeleteFunc(all, func(e *entry) bool { return l.entries[e.key] != e })
	l.providers = provider.NewSet(l.providerSetting, readFile, from.opts.noProviders)
	return l
}

// providerSetting returns a config.providers setting. It does not record the key as an input, because a reload compares
// the values that the providers give.
func (l *loader) providerSetting(key string) string {
	if e := l.entries[key]; e != nil {
		return trim(e.original)
	}
	return ""
}

// load builds a client's Config. The order matters in two ways. Only the first failure is reported, so the prefix,
// which can explain any missing key, is checked first. reviewUnused comes last, after every setting in use has been
// read.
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
		config.SASL = l.reloadingMechanism()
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

// positionOf returns where a key is set. It also works for a key that is not set, and for a login module from a JAAS
// file.
func (l *loader) positionOf(key string) position {
	if key == jaasKey && l.login != nil {
		return l.login.position
	}
	if e := l.entries[key]; e != nil {
		return e.position
	}
	missing := position{key: key}
	if len(l.ordered) > 0 {
		missing.file = l.ordered[0].file
	}
	return missing
}

func (l *loader) errorf(key, format string, args ...any) *linkerr.Error {
	failure := l.positionOf(key).errorf(format, args...)
	if e := l.entries[key]; e != nil {
		failure.Hint = cmp.Or(l.adviceOn(e, position{key: e.name()}), failure.Hint)
	}
	return failure
}

func (l *loader) fail(err error) {
	if l.err == nil {
		l.err = err
	}
}

func (l *loader) failf(key, format string, args ...any) { l.fail(l.errorf(key, format, args...)) }

func (l *loader) warnf(key, format string, args ...any) { l.warnAt(l.positionOf(key), format, args...) }

func (l *loader) warnAt(at position, format string, args ...any) {
	switch {
	case len(l.warnings) < maxWarnings:
		l.warnings = append(l.warnings, text.Printable(at.String()+": "+fmt.Sprintf(format, args...)))
	case len(l.warnings) == maxWarnings:
		l.warnings = append(l.warnings, "further warnings are left out")
	}
}
