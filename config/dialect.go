package config

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/klink/klink/config/internal/keys"
	"github.com/klink/klink/internal/properties"
	"github.com/klink/klink/internal/properties/jaas"
)

// Dialect is how a file is read, and whose defaults apply. The keys of both work in either.
//
// Settings are librdkafka's if they have a key that only librdkafka has and none that only Java has;
// otherwise they are Java's. Overrides count only where the rest has no key of either kind.
type Dialect string

const (
	// Java is a properties file as Kafka's tools read it: ISO 8859-1, with escapes and continued lines.
	Java Dialect = "java"
	// Librdkafka is one key=value on each line, as kcat reads it: bytes stay as they are, and so does any
	// backslash but one before ":" or "=".
	Librdkafka Dialect = "librdkafka"
)

func (d Dialect) check() error {
	if d != Java && d != Librdkafka {
		return place{}.errorf("the dialect is %q, and must be %s or %s", d, Java, Librdkafka)
	}
	return nil
}

// kcatEscapes are the two that Java writes unasked when it saves a file, and that kcat therefore undoes.
var kcatEscapes = strings.NewReplacer(`\:`, ":", `\=`, "=")

// misreadUTF8 matches the first two bytes of a UTF-8 character, once each was taken for one of ISO 8859-1.
var misreadUTF8 = regexp.MustCompile(`[\xc2-\xf4][\x80-\xbf]`)

func (o options) dialectOf(given []*entry) Dialect {
	return cmp.Or(o.dialect, shownBy(selected(given)), shownBy(mapEntries(o.overrides, true)), Java)
}

// shownBy returns no dialect where every key is common to both.
func shownBy(given []*entry) Dialect {
	switch {
	case slices.ContainsFunc(given, func(e *entry) bool { return keys.OnlyJava(e.key) }):
		return Java
	case slices.ContainsFunc(given, func(e *entry) bool { return keys.OnlyLibrdkafka(e.key) }):
		return Librdkafka
	}
	return ""
}

// parseProperties reads a file in both dialects, to choose one and to note the values on which they disagree.
func parseProperties(file string, data []byte, chosen options) (Dialect, []*entry, error) {
	java, javaErr := fileEntries(file, data, properties.ParseJava, chosen.scope)
	literal, literalErr := fileEntries(file, data, properties.ParseLiteral, chosen.scope)
	dialect := chosen.dialectOf(slices.Concat(java, literal))
	if dialect == Librdkafka {
		markAmbiguous(literal, java, javaErr != nil)
		for _, e := range literal {
			e.value = kcatEscapes.Replace(e.value)
		}
		return dialect, literal, literalErr
	}
	markAmbiguous(java, literal, false)
	// The literal reading cannot follow a continued line, where bytes outside ASCII matter as much.
	for _, e := range java {
		e.ambiguous = e.ambiguous || misreadUTF8.MatchString(e.value)
	}
	return dialect, java, javaErr
}

func fileEntries(file string, data []byte, read parser, within scope) ([]*entry, error) {
	parsed, err := read(data)
	if err != nil {
		reason, line := syntaxFault(err)
		return nil, place{file: file, line: line}.errorf("%s", reason)
	}
	entries := make([]*entry, len(parsed))
	for i, p := range parsed {
		if strings.Contains(p.Key, "\x00") { // Ignoring such keys as unknown would leave the link without security.
			return nil, place{file: file, line: p.Line}.errorf("a key holds a NUL: save the file as UTF-8")
		}
		entries[i] = &entry{place: place{file: file, line: p.Line, key: p.Key}, value: p.Value}
	}
	within.apply(entries)
	return entries, nil
}

// markAmbiguous notes the entries that have another value in the other reading. Where that reading
// failed, it notes those with a backslash, since only a bad escape makes it fail.
func markAmbiguous(entries, other []*entry, otherFailed bool) {
	otherValues := map[string]string{}
	for _, e := range other {
		otherValues[e.name()] = e.value
	}
	for _, e := range entries {
		value, found := otherValues[e.name()]
		if found && differ(e.key, e.value, value) || otherFailed && slices.Contains([]byte(e.value), '\\') {
			e.ambiguous = true
		}
	}
}

func differ(key, ours, theirs string) bool {
	if !strings.HasSuffix(key, jaasKey) {
		return trim(ours) != trim(theirs)
	}
	ourModule, ourErr := jaas.Parse(ours)
	theirModule, theirErr := jaas.Parse(theirs)
	return theirErr == nil && (ourErr != nil || !maps.Equal(ourModule.Options, theirModule.Options))
}

// ambiguity is the hint for a value that the other dialect reads differently.
func (d Dialect) ambiguity(at place) string {
	if d == Librdkafka {
		return at.String() + " was read as librdkafka does, and Java would read its backslashes or non-ASCII text " +
			"differently: if it was written for Java, remove the escapes or force the java dialect"
	}
	return at.String() + " was read as Java does, and librdkafka would read its backslashes or non-ASCII text differently: " +
		`write each backslash twice (four times in a JAAS value) and non-ASCII text as \uXXXX, or force the librdkafka dialect`
}
