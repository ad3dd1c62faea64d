// Package text decodes text files, and makes text from a peer or a user safe to show in a terminal or a log.
package text

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLength is far above any message that a broker writes, and still fits on a screen.
const maxLength = 2048

// Printable returns s as one line, with each unprintable character escaped. It cuts the line after about 2,048 bytes.
func Printable(s string) string {
	var line strings.Builder
	for _, r := range s {
		switch {
		case line.Len() >= maxLength:
			return line.String() + "…"
		case r != utf8.RuneError && strconv.IsPrint(r):
			line.WriteRune(r)
		default:
			line.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return line.String()
}

// Decode returns the text of a file without its byte order mark. UTF-16 that has a mark becomes UTF-8.
// All other bytes stay as they are, even those that are not valid UTF-8.
func Decode(data []byte) string {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // These decoders never fail.
	return string(decoded)
}
