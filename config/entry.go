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

// position is where a setting was written. Any part may be missing.
type position struct {
	file string
	line int
	key  string
	// spelling is the key as it was written, if it had a prefix or was an environment variable.
	spelling string
}

// name returns the key as it was written.
func (p position) name() string { return cmp.Or(p.spelling, p.key) }

// String returns a text such as "client.properties:3: ssl.protocol".
func (p position) String() string {
	where := p.file
	switch {
	case p.line > 0 && p.file != "":
		where = fmt.Sprintf("%s:%d", p.file, p.line)
	case p.line > 0:
		where = fmt.Sprintf("line %d", p.line)
	}
	if where == "" || p.key == "" {
		return where + p.name()
	}
	return where + ": " + p.name()
}

// keyEnd matches the text after which a value may begin, in a key whose "=" is missing or mistyped.
var keyEnd = regexp.MustCompile(`(?i)password|passphrase|secret|[\s:"']`)

// withoutValue returns a position that is safe to show for an unknown key. If the "=" is missing, the key may include a
// secret, so the key is cut where a value may begin.
func (p position) withoutValue() position {
	if at := keyEnd.FindStringIndex(p.name()); at != nil && at[1] < len(p.name()) {
		p.spelling = p.name()[:at[1]] + "…"
	}
	return p
}

func (p position) errorf(format string, args ...any) *linkerr.Error {
	detail := fmt.Errorf(format, args...)
	if p != (position{}) {
		detail = fmt.Errorf("%s: %w", p, detail)
	}
	return linkerr.New(linkerr.Config, detail).At("", linkerr.StageConfig)
}

// entry is one setting. No message shows its value, because a stray backslash can join the next line, which may hold a
// secret, to any value.
type entry struct {
	position
	value string
	// original is the value before its references to config providers were replaced.
	original string
	// files are the files that config providers read for the value.
	files []string
	// unresolved counts the references that were left as written.
	unresolved int
	// override is set if the entry comes from [WithOverrides].
	override bool
	// priority decides between two entries for the same setting: the higher one wins. A longer prefix gives a higher
	// priority.
	priority int
	// endsInNewline names a file or a variable whose text replaced a reference, and ended in a newline.
	endsInNewline string
	// advice is added to the hint of a failure that the value may have caused.
	advice string
	// ambiguous is set if the other dialect would read a different value.
	ambiguous bool
	// used is set once the value has been read, and its references replaced.
	used bool
	// replacedBy is another key for the same setting, which won over this one.
	replacedBy string
}

// overridePriority is above the priority of any prefix.
const overridePriority = math.MaxInt

func mapEntries(values map[string]string, override bool) []*entry {
	var entries []*entry
	for _, key := range slices.Sorted(maps.Keys(values)) {
		e := &entry{position: position{key: trim(key)}, value: values[key], override: override}
		if override {
			e.priority = overridePriority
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
