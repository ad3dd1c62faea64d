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

// Dialect decides how a file is parsed, and whose defaults apply. Java's keys and librdkafka's keys work in either
// dialect.
//
// Unless [WithDialect] is given, the keys decide. The dialect is [Librdkafka] if some key exists only in librdkafka and
// no key exists only in Java. Otherwise it is [Java]. The keys of [WithOverrides] decide only if the loaded settings
// have no key of either kind.
type Dialect string

const (
	// Java is a properties file as Kafka's tools read it: ISO 8859-1, with escapes and continued lines.
	Java Dialect = "java"
	// Librdkafka is one key=value on each line, as kcat reads it. Bytes are taken literally. A backslash is an escape
	// only before ":" or "=".
	Librdkafka Dialect = "librdkafka"
)

func (d Dialect) check() error {
	if d != Java && d != Librdkafka {
		return position{}.errorf("the dialect is %q, and must be %s or %s", d, Java, Librdkafka)
	}
	return nil
}

// kcatEscapes undoes the two escapes that Java adds whenever it saves a file, as kcat does.
var kcatEscapes = strings.NewReplacer(`\:`, ":", `\=`, "=")

// misreadUTF8 matches the first two bytes of a UTF-8 character after they were decoded as ISO 8859-1.
var misreadUTF8 = regexp.MustCompile(`[\xc2-\xf4][\x80-\xbf]`)

func (o options) dialectOf(given []*entry) Dialect {
	return cmp.Or(o.dialect, detectDialect(selected(given)), detectDialect(mapEntries(o.overrides, true)), Java)
}

// detectDialect returns the dialect that the keys belong to, or "" if both dialects have every key.
func detectDialect(given []*entry) Dialect {
	switch {
	case slices.ContainsFunc(given, func(e *entry) bool { return keys.OnlyJava(e.key) }):
		return Java
	case slices.ContainsFunc(given, func(e *entry) bool { return keys.OnlyLibrdkafka(e.key) }):
		return Librdkafka
	}
	return ""
}

// parseProperties parses a file in both dialects, and chooses one. It marks the values that the other dialect reads
// differently.
func parseProperties(file string, data []byte, opts options) (Dialect, []*entry, error) {
	java, javaErr := fileEntries(file, data, properties.ParseJava, opts.scope)
	literal, literalErr := fileEntries(file, data, properties.ParseLiteral, opts.scope)
	dialect := opts.dialectOf(slices.Concat(java, literal))
	if dialect == Librdkafka {
		markAmbiguous(literal, java, javaErr != nil)
		for _, e := range literal {
			e.value = kcatEscapes.Replace(e.value)
		}
		return dialect, literal, literalErr
	}
	markAmbiguous(java, literal, false)
	// The literal parser does not join continued lines, so the comparison above misses non-ASCII text on them.
	for _, e := range java {
		e.ambiguous = e.ambiguous || misreadUTF8.MatchString(e.value)
	}
	return dialect, java, javaErr
}

func fileEntries(file string, data []byte, read parser, within scope) ([]*entry, error) {
	parsed, err := read(data)
	if err != nil {
		reason, line := syntaxReason(err)
		return nil, position{file: file, line: line}.errorf("%s", reason)
	}
	entries := make([]*entry, len(parsed))
	for i, p := range parsed {
		// Such a key comes from UTF-16 without a byte order mark. To ignore it would leave the link without security.
		if strings.Contains(p.Key, "\x00") {
			return nil, position{file: file, line: p.Line}.errorf("a key holds a NUL: save the file as UTF-8")
		}
		entries[i] = &entry{position: position{file: file, line: p.Line, key: p.Key}, value: p.Value}
	}
	within.apply(entries)
	return entries, nil
}

// markAmbiguous marks the entries that have a different value in other, which is the same file in the other dialect. If
// that parse failed, it marks the entries with a backslash, because only a bad escape makes Java's parser fail.
func markAmbiguous(entries, other []*entry, otherFailed bool) {
	otherValues := map[string]string{}
	for _, e := range other {
		otherValues[e.name()] = e.value
	}
	for _, e := range entries {
		value, found := otherValues[e.name()]
		if found && valuesDiffer(e.key, e.value, value) || otherFailed && slices.Contains([]byte(e.value), '\\') {
			e.ambiguous = true
		}
	}
}

// valuesDiffer reports whether the two dialects' values for a key mean different things.
func valuesDiffer(key, ours, theirs string) bool {
	if !strings.HasSuffix(key, jaasKey) {
		return trim(ours) != trim(theirs)
	}
	ourModule, ourErr := jaas.Parse(ours)
	theirModule, theirErr := jaas.Parse(theirs)
	return theirErr == nil && (ourErr != nil || !maps.Equal(ourModule.Options, theirModule.Options))
}

// ambiguity is the hint for a value that the other dialect reads differently.
func (d Dialect) ambiguity(at position) string {
	if d == Librdkafka {
		return at.String() + " was read as librdkafka does, and Java would read its backslashes or non-ASCII text " +
			"differently: if it was written for Java, remove the escapes or force the java dialect"
	}
	return at.String() + " was read as Java does, " +
		"and librdkafka would read its backslashes or non-ASCII text differently: " +
		`write each backslash twice (four times in a JAAS value) ` +
		`and non-ASCII text as \uXXXX, or force the librdkafka dialect`
}
