package properties

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// FuzzParsers checks each parser's lines, and that Escape can write any text as a value.
func FuzzParsers(f *testing.F) {
	f.Add("a=1\\\r\n 2\n# c\nb = \\u00e9\\ud83d\\udd11é\\")
	f.Add("\\\n#a\rb\\u12")
	f.Add("  C:\\users\\é 🔑\r\n\t#=\ufffd\\")
	f.Add("=")
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []parseFunc{ParseJava, ParseJavaUTF8, ParseLiteral} {
			checkLines(t, parse, "a=\n"+text)
		}
		if !utf8.ValidString(text) {
			return
		}
		for _, parse := range []parseFunc{ParseJava, ParseJavaUTF8} {
			require.Equal(t, []Entry{{"key", text, 1}}, mustParse(t, parse, "key="+Escape(text)))
		}
	})
}

var toCRLF = strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n", "\r", "\r\n")

// checkLines checks that line numbers increase, that a leading comment changes only the line numbers, and that CRLF
// changes no value.
func checkLines(t *testing.T, parse parseFunc, text string) {
	entries, err := parse([]byte(text))
	windows, windowsErr := parse([]byte(toCRLF.Replace(text)))
	require.Equal(t, err, windowsErr)
	require.Equal(t, entries, windows)

	shifted, shiftedErr := parse([]byte("#\\\n" + text))
	require.Equal(t, err == nil, shiftedErr == nil)
	last := 0
	for i, entry := range entries {
		require.Greater(t, entry.Line, last)
		last = entry.Line
		entries[i].Line++
	}
	require.Equal(t, entries, shifted)
}
