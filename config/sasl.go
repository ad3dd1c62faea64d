package config

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
)

const defaultMechanism = "GSSAPI"

var mechanismKeys = []string{"sasl.mechanism", "sasl.mechanisms"}

const (
	awsOption    = "aws.Option() from klink/config/aws"
	googleOption = "google.Option() from klink/config/google"
)

// optionFor names the option that adds each mechanism that is not built in. These are options so that a program links
// only the mechanisms that it uses.
var optionFor = map[string]string{
	"OAUTHBEARER": "oauth.Option() from klink/config/oauth",
	"GSSAPI":      "kerberos.Option() from klink/config/kerberos",
	"AWS_MSK_IAM": awsOption,
}

func mechanismKey(name string) string { return strings.ToUpper(name) }

// mechanism runs the builder that the settings choose. The builder must run before unsupported settings are refused,
// because it may handle some of them.
func (l *loader) mechanism() authenticator.Mechanism {
	key := l.pick(mechanismKeys...)
	name := mechanismKey(l.get(key))
	build, handlerKey := l.handler()
	if build == nil {
		build = l.source.opts.mechanisms[cmp.Or(name, defaultMechanism)]
	}
	if build == nil {
		l.refuseMechanism(key, name)
	}
	if l.err != nil {
		return nil
	}
	usedBefore := l.usedWithAdvice()
	mechanism, err := build(l)
	// If the settings name a Java class that would fetch the credentials, that explains why the credentials are
	// missing. So the class is reported before the builder's error.
	if err == nil || name == "PLAIN" || strings.HasPrefix(name, "SCRAM-") {
		l.refuse(unsupportedLogin)
	}
	switch {
	case err != nil:
		l.fail(l.explainHandler(l.builderFailure(key, name, err)))
	case mechanism == nil:
		l.failf(cmp.Or(handlerKey, key), "the builder returned no mechanism")
	case handlerKey != "" && mechanismKey(mechanism.Name()) != cmp.Or(name, defaultMechanism):
		l.failf(key, "must be %s, to go with the class in %s", mechanism.Name(), handlerKey)
	}
	// If a value that the builder read looks wrong, a refused login says so in its hint.
	for _, e := range l.usedWithAdvice() {
		if !slices.Contains(usedBefore, e) {
			return withAdvice(mechanism, l.adviceOn(e, e.position))
		}
	}
	return mechanism
}

// builderFailure returns a builder's error as a config error. An error without a position gets that of key.
func (l *loader) builderFailure(key, name string, err error) *linkerr.Error {
	failure := linkerr.From(err, "")
	if failure.Stage != linkerr.StageConfig || failure.Cause != linkerr.Config {
		failure = l.errorf(key, "%w", err)
	}
	if name == "" {
		failure.Hint = key + " is not set, and " + defaultMechanism + " is only its default: " +
			"set it if you meant another"
	}
	return failure
}

func (l *loader) refuseMechanism(key, name string) {
	// A cloud's handler needs its own option, not that of its mechanism.
	for _, handlerKey := range handlerKeys {
		if missing := l.missingHandler(handlerKey); missing != nil {
			l.fail(missing)
			return
		}
	}
	known := strings.Join(slices.Sorted(maps.Keys(l.source.opts.mechanisms)), ", ")
	switch {
	case name == "":
		l.failf(key, "is not set, and %s is only Java's default: set it to one of %s, or for Kerberos pass %s",
			defaultMechanism, known, optionFor[defaultMechanism])
	case optionFor[name] != "":
		l.fail(l.needsOption(key, name, optionFor[name]))
	default:
		l.failf(key, "must be one of %s, or a name given to config.WithMechanism", known)
	}
}

func (l *loader) needsOption(key, what, option string) *linkerr.Error {
	failure := l.errorf(key, "%s needs the option %s", what, option)
	failure.Hint = "pass that option with the settings, or all.Option() from klink/config/all, which has every login"
	return failure
}

// usedWithAdvice returns the entries that have been read, and whose values look wrong.
func (l *loader) usedWithAdvice() []*entry {
	return slices.DeleteFunc(slices.Clone(l.ordered), func(e *entry) bool {
		return !e.used || l.adviceOn(e, e.position) == ""
	})
}

// withAdvice returns a mechanism that adds advice to the hint of a refused login. The result is
// [authenticator.Rotating] if mechanism is.
func withAdvice(mechanism authenticator.Mechanism, advice string) authenticator.Mechanism {
	if rotating, ok := mechanism.(authenticator.Rotating); ok {
		return advisedRotating{advised{mechanism, advice}, rotating.Revision}
	}
	return advised{mechanism, advice}
}

type advised struct {
	authenticator.Mechanism
	advice string
}

func (a advised) Advice() string { return joinAdvice(a.Mechanism, a.advice) }

type advisedRotating struct {
	advised
	revision func(context.Context) uint64
}

func (a advisedRotating) Revision(ctx context.Context) uint64 { return a.revision(ctx) }

// joinAdvice returns the mechanism's own advice, followed by more.
func joinAdvice(mechanism authenticator.Mechanism, more string) string {
	parts := []string{"", more}
	if adviser, ok := mechanism.(authenticator.Adviser); ok {
		parts[0] = adviser.Advice()
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}
