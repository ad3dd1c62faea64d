package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/klink/klink/config/internal/keys"
	"github.com/klink/klink/internal/text"
)

// notSelected is the level of an entry that the prefix leaves out.
const notSelected = -1

// clientWord matches the last word of a prefix, if that word chooses among the clients of one cluster.
var clientWord = regexp.MustCompile(`(?i)(^|[._])(producer|consumer|admin|streams|override|properties)[._]?$`)

// scope says which keys belong to the settings. The zero value takes each key as it is written.
type scope struct {
	prefix string
	// environment is set if the keys are this process's variables.
	environment bool
}

// prefixes returns the prefixes whose keys count, from the lowest level to the highest. The first is that of the
// cluster. For "spring.kafka.producer." they are "spring.kafka." and itself, each followed by its "properties.".
func (s scope) prefixes() []string {
	var prefixes []string
	for prefix := s.prefix; ; {
		if prefix == "" {
			return append([]string{""}, prefixes...)
		}
		prefixes = append([]string{prefix, strings.TrimRight(prefix, "._") + ".properties."}, prefixes...)
		at := clientWord.FindStringSubmatchIndex(prefix)
		if at == nil || at[0] == 0 && s.environment { // A variable without any prefix may belong to anything.
			return prefixes
		}
		prefix = prefix[:at[3]]
	}
}

// apply gives each entry its level, and the key that it has without its prefix.
func (s scope) apply(entries []*entry) {
	if s == (scope{}) {
		return
	}
	prefixes := s.prefixes()
	inheritsAll := !s.environment && (prefixes[0] == "" || listsCluster(entries, prefixes[0]))
	for _, e := range entries {
		e.level = notSelected
		if inheritsAll || !s.environment && strings.HasPrefix(e.key, "config.providers") {
			e.level = 0
		}
		if key := keys.Canonical(e.key); isRouteKey(key) { // Left out, it would let links go directly to the brokers.
			e.spelling, e.key, e.level = e.key, key, 0
			continue
		}
		for i, prefix := range slices.Backward(prefixes) {
			if rest, found := keys.CutPrefix(e.key, prefix); found && (prefix != "" || s.environment) {
				e.spelling, e.key, e.level = e.key, keys.Canonical(rest), i+1
				break
			}
		}
	}
}

// listsCluster reports whether prefix is the alias of a cluster in a MirrorMaker 2 file.
func listsCluster(entries []*entry, prefix string) bool {
	return slices.ContainsFunc(entries, func(e *entry) bool {
		return e.key == "clusters" && slices.Contains(list(e.value), strings.TrimSuffix(prefix, "."))
	})
}

// selected returns the entries that count, with those of higher levels last.
func selected(entries []*entry) []*entry {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return e.level == notSelected })
	slices.SortStableFunc(entries, func(a, b *entry) int { return cmp.Compare(a.level, b.level) })
	return entries
}

// checkPrefix fails if the prefix selects nothing, which would give PLAINTEXT links.
func (l *loader) checkPrefix() {
	s, given := l.source.chosen.scope, l.source.given
	counts := func(e *entry) bool {
		return e.level != notSelected && !strings.HasPrefix(e.key, "config.providers") && !isRouteKey(e.key)
	}
	if s.prefix == "" || slices.ContainsFunc(given, counts) {
		l.reviewUnprefixed()
		return
	}
	noun := "key"
	if s.environment {
		noun = "environment variable"
	}
	failure := place{file: l.source.name}.errorf("no %s starts with %q", noun, s.prefix)
	failure.Hint = s.advise("", given)
	l.fail(failure)
}

// reviewUnprefixed warns of security keys that lack the prefix, unless they have brokers and so are another cluster's.
func (l *loader) reviewUnprefixed() {
	var unprefixed []*entry
	for _, e := range l.source.given {
		switch prefix, key := keys.Split(e.name()); {
		case e.level != notSelected || prefix != "":
		case slices.Contains(brokersKeys, key):
			return
		case key == protocolKey || strings.HasPrefix(key, "ssl.") || strings.HasPrefix(key, "sasl."):
			unprefixed = append(unprefixed, e)
		}
	}
	for _, e := range unprefixed {
		l.warnAt(e.place, "is not read: put %s before it", l.source.chosen.scope.prefix)
	}
}

// advise says how to pass prefix, and lists the other prefixes under which the entries have brokers or a protocol.
// If prefix is empty, the first of those takes its place.
func (s scope) advise(prefix string, entries []*entry) string {
	const mostShown = 5
	prefixes := list(prefix)
	for _, e := range entries {
		other, key := keys.Split(e.name())
		if other != "" && (key == protocolKey || slices.Contains(brokersKeys, key)) && !slices.Contains(prefixes, other) && len(prefixes) < mostShown {
			prefixes = append(prefixes, other)
		}
	}
	if len(prefixes) == 0 {
		return "check the spelling of the prefix"
	}
	format := "pass --prefix %s or config.WithPrefix(%[1]q)"
	if s.environment {
		format = "pass --env %s or call config.FromEnv(%[1]q)"
	}
	advice := fmt.Sprintf(format, prefixes[0])
	if len(prefixes) > 1 {
		advice += " (other prefixes: " + strings.Join(prefixes[1:], " ") + ")"
	}
	return text.Printable(advice)
}
