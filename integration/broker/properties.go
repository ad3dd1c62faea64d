package broker

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf16"
)

// Properties are the settings of a Java program.
type Properties map[string]string

// encode returns a properties file, in which [Dir] has become dir.
func (p Properties) encode(dir string) []byte {
	var file []byte
	for _, key := range slices.Sorted(maps.Keys(p)) {
		file = fmt.Appendf(file, "%s=%s\n", key, escapeValue(strings.ReplaceAll(p[key], Dir, dir)))
	}
	return file
}

// escapeValue keeps to printable ASCII, since Java reads these files as ISO 8859-1.
func escapeValue(value string) []byte {
	var escaped []byte
	for i, unit := range utf16.Encode([]rune(value)) {
		if unit < ' ' || unit > '~' || unit == '\\' || (i == 0 && unit == ' ') {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		} else {
			escaped = append(escaped, byte(unit))
		}
	}
	return escaped
}
