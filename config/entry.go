package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/klink/klink/linkerr"
)

// place is where a setting was written. Any part may be missing.
type place struct {
	file string
	line int
	key  string
}

// String returns the likes of "client.properties:3: ssl.protocol".
func (p place) String() string {
	position := p.file
	switch {
	case p.line > 0 && p.file != "":
		position = fmt.Sprintf("%s:%d", p.file, p.line)
	case p.line > 0:
		position = fmt.Sprintf("line %d", p.line)
	}
	if position == "" || p.key == "" {
		return position + p.key
	}
	return position + ": " + p.key
}

// keyEnd is where a value may begin, in a key whose "=" is missing or mistyped.
var keyEnd = regexp.MustCompile(`(?i)password|passphrase|secret|[\s:"']`)

// withoutValue is the place of an unknown key, which may have run on into a secret.
func (p place) withoutValue() place {
	if at := keyEnd.FindStringIndex(p.key); at != nil && at[1] < len(p.key) {
		p.key = p.key[:at[1]] + "…"
	}
	return p
}

func (p place) errorf(format string, args ...any) *linkerr.Error {
	detail := fmt.Errorf(format, args...)
	if p != (place{}) {
		detail = fmt.Errorf("%s: %w", p, detail)
	}
	return linkerr.New(linkerr.Config, detail).At("", linkerr.StageConfig)
}

// entry is one setting. No message shows its value: a stray backslash can join a secret to any of them.
type entry struct {
	place
	value string
	// original is the value with its references still in it.
	original string
	// files are those that the replaced references led to, and unresolved counts the references left as written.
	files      []string
	unresolved int
	override   bool
	// ambiguous is set where the other dialect reads another value.
	ambiguous bool
	// used is set once the value has been read, and its references replaced.
	used bool
	// replacedBy is the key that was taken in place of this one.
	replacedBy string
}

func mapEntries(values map[string]string, override bool) []*entry {
	var entries []*entry
	for _, key := range slices.Sorted(maps.Keys(values)) {
		entries = append(entries, &entry{place: place{key: trim(key)}, value: values[key], override: override})
	}
	return entries
}

// trim is Java's String.trim, which leaves Unicode's other blanks alone.
func trim(value string) string {
	return strings.TrimFunc(value, func(r rune) bool { return r <= ' ' })
}

// list splits a value at its commas, without empty items.
func list(value string) []string {
	var items []string
	for item := range strings.SplitSeq(value, ",") {
		if item = trim(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
