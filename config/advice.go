package config

import (
	"regexp"
	"strings"

	"github.com/klink/klink/config/internal/keys"
)

var (
	// wholeVariable matches a value or a JAAS option that a shell, Spring, Kubernetes or a template would have
	// replaced: ${NAME}, $NAME, $(NAME), %NAME% or {{ name }}.
	wholeVariable = regexp.MustCompile(
		`(^|=\s*["'])(\$\{[\w.-]+\}|\$[A-Z][A-Z0-9_]+|\$\(\w+\)|%[A-Z][A-Z0-9_]+%|\{\{[^{}]+\}\})` +
			`($|["'])`)
	// innerVariable matches ${NAME} inside a longer value. There it is more often meant literally, so it gets no
	// warning.
	innerVariable = regexp.MustCompile(`\$\{[\w.-]+\}`)
)

const expandAdvice = "has a variable that was not expanded: " +
	"to read it from the environment, write ${env:NAME}, and set config.providers=env and " +
	"config.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider"

// reviewValue notes a likely mistake in a value that has just been read. The value may still be a real password, so
// this is not an error, and the name of the variable is not shown.
func (l *loader) reviewValue(e *entry) {
	switch {
	case !keys.Security(e.key):
	case wholeVariable.MatchString(trim(e.original)):
		e.advice = expandAdvice
		l.warnAt(e.position, "%s", e.advice)
	case innerVariable.MatchString(e.original):
		e.advice = expandAdvice
	case e.unresolved > 0: // Each reference has a warning already.
		e.advice = "has a variable that was not expanded, since no config provider gave a value for it"
	case strings.HasSuffix(e.value, "\n"):
		e.advice = "ends in a newline, which counts as part of it: write the secret without the newline"
		if e.endsInNewline != "" {
			e.advice += " in " + e.endsInNewline
		}
		l.warnAt(e.position, "%s", e.advice)
	}
}

// adviceOn returns the hint for a failure that the value of e may have caused, or "". The hint starts with at.
func (l *loader) adviceOn(e *entry, at position) string {
	switch {
	case e.advice != "":
		return at.String() + " " + e.advice
	case e.ambiguous:
		return l.dialect.ambiguity(at)
	}
	return ""
}
