package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
)

const defaultMechanism = "GSSAPI"

// optionFor names the options that bring Kafka's other mechanisms, which a program links only if it asks.
var optionFor = map[string]string{
	"OAUTHBEARER": "oauth.Option() from klink/config/oauth",
	"GSSAPI":      "kerberos.Option() from klink/config/kerberos",
}

func mechanismKey(name string) string { return strings.ToUpper(name) }

func (l *loader) mechanism() authenticator.Mechanism {
	key := l.pick("sasl.mechanism", "sasl.mechanisms")
	name := mechanismKey(l.get(key))
	build := l.mechanisms[cmp.Or(name, defaultMechanism)]
	if build == nil {
		l.refuseMechanism(key, name)
	}
	if l.err != nil {
		return nil
	}
	usedBefore := l.ambiguousInUse()
	mechanism, err := build(l)
	// A class that would have fetched the credentials explains their absence, so it is reported first.
	if err == nil || name == "PLAIN" || strings.HasPrefix(name, "SCRAM-") {
		l.refuse(loginPlugIns)
	}
	switch {
	case err != nil:
		l.fail(l.builderFailure(key, name, err))
	case mechanism == nil:
		l.failf(key, "the builder given to WithMechanism returned no mechanism")
	}
	for _, e := range l.ambiguousInUse() {
		if !slices.Contains(usedBefore, e) {
			ambiguity := l.dialect.ambiguity(e.place)
			return advised{mechanism, func() string { return ambiguity }}
		}
	}
	return mechanism
}

func (l *loader) builderFailure(key, name string, err error) error {
	failure := linkerr.From(err, "")
	if failure.Stage != linkerr.StageConfig || failure.Cause != linkerr.Config {
		failure = l.errorf(key, "%w", err)
	}
	if name == "" {
		failure.Hint = key + " is not set, and " + defaultMechanism + " is only its default: set it if you meant another"
	}
	return failure
}

func (l *loader) refuseMechanism(key, name string) {
	known := strings.Join(slices.Sorted(maps.Keys(l.mechanisms)), ", ")
	switch {
	case name == "":
		l.failf(key, "is not set, and %s is only Java's default: set it to one of %s, or for Kerberos pass %s",
			defaultMechanism, known, optionFor[defaultMechanism])
	case optionFor[name] != "":
		l.failf(key, "%s needs the option %s", name, optionFor[name])
	default:
		l.failf(key, "must be one of %s, or a name given to config.WithMechanism", known)
	}
}

func (l *loader) ambiguousInUse() []*entry {
	return slices.DeleteFunc(slices.Clone(l.ordered), func(e *entry) bool { return !e.used || !e.ambiguous })
}

// advised adds to the hint of a refused login.
type advised struct {
	authenticator.Mechanism
	advice func() string
}

func (a advised) Advice() string {
	parts := []string{"", a.advice()}
	if inner, ok := a.Mechanism.(authenticator.Adviser); ok {
		parts[0] = inner.Advice()
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}
