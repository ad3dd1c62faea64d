package properties

import (
	"bytes"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/klink/klink/internal/text"
)

// ParseJava reads data as java.util.Properties.load reads a byte stream, which is how Kafka's tools read their
// settings. Each byte is a character of ISO-8859-1. Unlike Java, it also reads UTF-16 with a byte order mark.
//
// It returns the entries in file order, including duplicates, as UTF-8. Values keep their trailing blanks.
func ParseJava(data []byte) ([]Entry, error) {
	content := text.Decode(data)
	if bytes.HasSuffix(data, []byte(content)) { // Otherwise it was UTF-16, and is already decoded.
		content, _ = charmap.ISO8859_1.NewDecoder().String(content) // Every byte is valid.
	}
	return parseJava(content)
}

// ParseJavaUTF8 is like [ParseJava], but reads UTF-8, as Kafka's FileConfigProvider does. Invalid UTF-8 is an error.
func ParseJavaUTF8(data []byte) ([]Entry, error) {
	content := text.Decode(data)
	for number, line := range lines(content) {
		if !utf8.ValidString(line) {
			return nil, &Error{number, "the text is not UTF-8: save the file as UTF-8"}
		}
	}
	return parseJava(content)
}

func parseJava(text string) ([]Entry, error) {
	var entries []Entry
	for number, line := range joinedLines(text) {
		rawKey, rawValue := split(line)
		key, keyOK := unescape(rawKey)
		value, valueOK := unescape(rawValue)
		if !keyOK || !valueOK {
			return nil, &Error{number, `\u needs four hexadecimal digits: write a backslash as \\, or use / in a path`}
		}
		entries = append(entries, Entry{key, value, number})
	}
	return entries, nil
}

// joinedLines yields the text of each entry, with the number of its first line.
// An odd number of backslashes at the end of a line joins the next to it, unless the line is a comment.
func joinedLines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		var joined strings.Builder
		first := 0
		for number, line := range lines(text) {
			if joined.Len() == 0 {
				if line == "" || line[0] == '#' || line[0] == '!' {
					continue
				}
				first = number
			}
			if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 1 {
				joined.WriteString(line[:len(line)-1])
				continue
			}
			joined.WriteString(line)
			if !yield(first, joined.String()) {
				return
			}
			joined.Reset()
		}
		if joined.Len() > 0 {
			yield(first, joined.String())
		}
	}
}

// split cuts at the first unescaped =, : or blank. Blanks and at most one = or : make up the separator.
func split(line string) (key, value string) {
	for i := 0; i < len(line); i++ {
		switch line[i] {
		case '\\':
			i++
		case '=', ':', ' ', '\t', '\f':
			value = strings.TrimLeft(line[i:], blanks)
			if value != "" && (value[0] == '=' || value[0] == ':') {
				value = strings.TrimLeft(value[1:], blanks)
			}
			return line[:i], value
		}
	}
	return line, ""
}

const unitEscapeLength = len(`\u0000`)

// unescape replaces Java's escapes. text must not end in a lone backslash, which joinedLines ensures.
func unescape(text string) (unescaped string, ok bool) {
	var out strings.Builder
	for {
		i := strings.IndexByte(text, '\\')
		if i < 0 {
			return out.String() + text, true
		}
		out.WriteString(text[:i])
		text = text[i:]
		if text[1] != 'u' {
			out.WriteByte(escaped(text[1]))
			text = text[2:]
			continue
		}
		r, ok := codeUnit(text)
		if !ok {
			return "", false
		}
		text = text[unitEscapeLength:]
		if utf16.IsSurrogate(r) {
			low, _ := codeUnit(text)
			if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
				r = '?' // Java sends this for an unpaired surrogate.
			} else {
				text = text[unitEscapeLength:]
			}
		}
		out.WriteRune(r)
	}
}

func escaped(c byte) byte {
	if i := strings.IndexByte("tnrf", c); i >= 0 {
		return "\t\n\r\f"[i]
	}
	return c
}

// codeUnit reads the \uXXXX at the start of text.
func codeUnit(text string) (unit rune, ok bool) {
	if len(text) < unitEscapeLength || !strings.HasPrefix(text, `\u`) {
		return 0, false
	}
	n, err := strconv.ParseUint(text[2:unitEscapeLength], 16, 16)
	return rune(n), err == nil
}

// Format returns a Java properties file with one line for each key, sorted by key. The keys must need no escapes.
func Format(settings map[string]string) string {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		fmt.Fprintf(&text, "%s=%s\n", key, Escape(settings[key]))
	}
	return text.String()
}

// Escape returns value, which must be UTF-8, in the form to write after "key=" in a Java properties file. The result is
// one line of ASCII, so it reads the same as ISO-8859-1 and as UTF-8.
func Escape(value string) string {
	var out strings.Builder
	for i, r := range value {
		switch {
		case r == '\\', r == ' ' && i == 0:
			out.WriteByte('\\')
			out.WriteRune(r)
		case r == '\n':
			out.WriteString(`\n`)
		case r >= ' ' && r <= '~':
			out.WriteRune(r)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&out, `\u%04x`, unit)
			}
		}
	}
	return out.String()
}
