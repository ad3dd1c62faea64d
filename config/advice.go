package config

import (
	"regexp"
	"strings"

	"github.com/klink/klink/config/internal/keys"
)

var (
	// wholeVariable matches a value or a JAAS option that a shell, Spring, Kubernetes or a template would have
	// replaced: ${NAME}, $NAME, $(NAME), %NAME% or {{ name }}.
	wholeVariable = regexp.MustCompile(`(^|=\s*["'])(\$\{[\w.-]+\}|\$[A-Z][A-Z0-9_]+|\$\(\w+\)|%[A-Z][A-Z0-9_]+%|\{\{[^{}]+\}\})($|["'])`)
	// innerVariable matches one in a longer value, where it is more often meant as it stands.
	innerVariable = regexp.MustCompile(`\$\{[\w.-]+\}`)
)

const expandAdvice = "has a variable that was not expanded: to read it from the environment, write ${env:NAME}, and set " +
	"config.providers=env and config.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider"

// reviewValue notes what is likely wrong with a value that has just been read. It may still be a real password, so
// this is no error, and the name of the variable is not shown.
func (l *loader) reviewValue(e *entry) {
	switch {
	case !keys.Security(e.key):
	case wholeVariable.MatchString(trim(e.original)):
		e.advice = expandAdvice
		l.warnAt(e.place, "%s", e.advice)
	case innerVariable.MatchString(e.original):
		e.advice = expandAdvice
	case e.unresolved > 0: // Each reference has a warning already.
		e.advice = "has a variable that was not expanded, since no config provider gave a value for it"
	case strings.HasSuffix(e.value, "\n"):
		e.advice = "ends in a newline, which counts as part of it: write the secret without the newline"
		if e.endsInNewline != "" {
			e.advice += " in " + e.endsInNewline
		}
		l.warnAt(e.place, "%s", e.advice)
	}
}

// adviceOn returns the hint for a failure that the value of e may have caused, or "". The hint names e by at.
func (l *loader) adviceOn(e *entry, at place) string {
	switch {
	case e.advice != "":
		return at.String() + " " + e.advice
	case e.ambiguous:
		return l.dialect.ambiguity(at)
	}
	return ""
}
