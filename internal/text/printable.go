// Package text decodes text files, and keeps text from a peer or a user harmless in a terminal or a log.
package text

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxLength is far above any message that a broker writes, and still fits on a screen.
const maxLength = 2048

// Printable returns s as one line of bounded length, with whatever does not print written as an escape.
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
