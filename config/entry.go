package config

import (
	"cmp"
	"fmt"
	"maps"
	"math"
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
	// spelling is the key as it was written, if it had a prefix or was a variable.
	spelling string
}

// name returns the key as it was written.
func (p place) name() string { return cmp.Or(p.spelling, p.key) }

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
		return position + p.name()
	}
	return position + ": " + p.name()
}

// keyEnd is where a value may begin, in a key whose "=" is missing or mistyped.
var keyEnd = regexp.MustCompile(`(?i)password|passphrase|secret|[\s:"']`)

// withoutValue is the place of an unknown key, which may have run on into a secret.
func (p place) withoutValue() place {
	if at := keyEnd.FindStringIndex(p.name()); at != nil && at[1] < len(p.name()) {
		p.spelling = p.name()[:at[1]] + "…"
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
	// level says which of two entries for one thing counts: the higher. A longer prefix has a higher level.
	level int
	// endsInNewline names a file or a variable whose text replaced a reference, and ended in a newline.
	endsInNewline string
	// advice is for the hint of a failure that the value may have caused.
	advice string
	// ambiguous is set where the other dialect reads another value.
	ambiguous bool
	// used is set once the value has been read, and its references replaced.
	used bool
	// replacedBy is the key that was taken in place of this one.
	replacedBy string
}

// overrideLevel is above the level of any prefix.
const overrideLevel = math.MaxInt

func mapEntries(values map[string]string, override bool) []*entry {
	var entries []*entry
	for _, key := range slices.Sorted(maps.Keys(values)) {
		e := &entry{place: place{key: trim(key)}, value: values[key], override: override}
		if override {
			e.level = overrideLevel
		}
		entries = append(entries, e)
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
