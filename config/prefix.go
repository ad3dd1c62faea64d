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

// notSelected is the priority of an entry that the prefix leaves out.
const notSelected = -1

// clientWord matches the last word of a prefix, if that word chooses among the clients of one cluster.
var clientWord = regexp.MustCompile(`(?i)(^|[._])(producer|consumer|admin|streams|override|properties)[._]?$`)

// scope says which keys belong to the settings. The zero value takes each key as it is written.
type scope struct {
	prefix string
	// environment is set if the keys are this process's variables.
	environment bool
}

// prefixes returns the prefixes whose keys are read, from the lowest priority to the highest. The first is the
// cluster's prefix. For "spring.kafka.producer." they are "spring.kafka.", "spring.kafka.properties.",
// "spring.kafka.producer." and "spring.kafka.producer.properties.".
func (s scope) prefixes() []string {
	var prefixes []string
	for prefix := s.prefix; ; {
		if prefix == "" {
			return append([]string{""}, prefixes...)
		}
		prefixes = append([]string{prefix, strings.TrimRight(prefix, "._") + ".properties."}, prefixes...)
		at := clientWord.FindStringSubmatchIndex(prefix)
		// The environment gets no empty prefix, because a variable without a prefix may belong to other software.
		if at == nil || at[0] == 0 && s.environment {
			return prefixes
		}
		prefix = prefix[:at[3]]
	}
}

// apply sets the priority of each entry, and removes the prefix from its key.
func (s scope) apply(entries []*entry) {
	if s == (scope{}) {
		return
	}
	prefixes := s.prefixes()
	inheritsAll := !s.environment && (prefixes[0] == "" || listsCluster(entries, prefixes[0]))
	for _, e := range entries {
		e.priority = notSelected
		if inheritsAll || !s.environment && strings.HasPrefix(e.key, "config.providers") {
			e.priority = 0
		}
		// A route key needs no prefix. If it were left out, links would go directly to the brokers.
		if key := keys.Canonical(e.key); isRouteKey(key) {
			e.spelling, e.key, e.priority = e.key, key, 0
			continue
		}
		for i, prefix := range slices.Backward(prefixes) {
			if rest, found := keys.CutPrefix(e.key, prefix); found && (prefix != "" || s.environment) {
				e.spelling, e.key, e.priority = e.key, keys.Canonical(rest), i+1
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

// selected returns the entries that the prefix selects, by rising priority.
func selected(entries []*entry) []*entry {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return e.priority == notSelected })
	slices.SortStableFunc(entries, func(a, b *entry) int { return cmp.Compare(a.priority, b.priority) })
	return entries
}

// checkPrefix fails if the prefix selects nothing, which would give PLAINTEXT links.
func (l *loader) checkPrefix() {
	s, given := l.source.opts.scope, l.source.given
	isSelected := func(e *entry) bool {
		return e.priority != notSelected && !strings.HasPrefix(e.key, "config.providers") && !isRouteKey(e.key)
	}
	if s.prefix == "" || slices.ContainsFunc(given, isSelected) {
		l.reviewUnprefixed()
		return
	}
	noun := "key"
	if s.environment {
		noun = "environment variable"
	}
	failure := position{file: l.source.name}.errorf("no %s starts with %q", noun, s.prefix)
	failure.Hint = s.advise("", given)
	l.fail(failure)
}

// reviewUnprefixed warns of security keys that lack the prefix. If a list of brokers also lacks the prefix, those keys
// belong to another cluster, and there is no warning.
func (l *loader) reviewUnprefixed() {
	var unprefixed []*entry
	for _, e := range l.source.given {
		switch prefix, key := keys.Split(e.name()); {
		case e.priority != notSelected || prefix != "":
		case slices.Contains(brokersKeys, key):
			return
		case key == protocolKey || strings.HasPrefix(key, "ssl.") || strings.HasPrefix(key, "sasl."):
			unprefixed = append(unprefixed, e)
		}
	}
	for _, e := range unprefixed {
		l.warnAt(e.position, "is not read: put %s before it", l.source.opts.scope.prefix)
	}
}

// advise returns a hint that says how to pass prefix. It also lists the other prefixes under which the entries have
// brokers or a protocol. If prefix is empty, it recommends the first of those.
func (s scope) advise(prefix string, entries []*entry) string {
	const maxShown = 5
	prefixes := list(prefix)
	for _, e := range entries {
		other, key := keys.Split(e.name())
		namesCluster := key == protocolKey || slices.Contains(brokersKeys, key)
		if other != "" && namesCluster && !slices.Contains(prefixes, other) && len(prefixes) < maxShown {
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
