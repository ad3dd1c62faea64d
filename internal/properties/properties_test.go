package properties

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type parseFunc func([]byte) ([]Entry, error)

var parsers = map[string]parseFunc{"Java": ParseJava, "JavaUTF8": ParseJavaUTF8, "Literal": ParseLiteral}

func mustParse(t *testing.T, parse parseFunc, text string) []Entry {
	t.Helper()
	entries, err := parse([]byte(text))
	require.NoError(t, err, "%q", text)
	return entries
}

func TestJavaGrammar(t *testing.T) {
	for text, want := range map[string][]Entry{
		"a=1\na : 2 \nb 3\nc":            {{"a", "1", 1}, {"a", "2 ", 2}, {"b", "3", 3}, {"c", "", 4}},
		"a=1\\\r\n  2\\\r\n\t#3\r\nb==4": {{"a", "12#3", 1}, {"b", "=4", 4}},
		"# a\\\n! b\\\nc=\\\\\nd=\\":     {{"c", `\`, 3}, {"d", "", 4}},
		"a=1\\\n\nb=2":                   {{"a", "1", 1}, {"b", "2", 3}},
		`a\ b\==\t\q"${x}"`:              {{"a b=", "\tq\"${x}\"", 1}},
		`a=\u00E9\ud83d\udd11\ud83d!`:    {{"a", "é🔑?!", 1}},
	} {
		assert.Equal(t, want, mustParse(t, ParseJava, text), "%q", text)
	}
}

func TestEachParserReadsADifferentPasswordFromOneLine(t *testing.T) {
	for name, want := range map[string]string{"Java": "Ã©\t=#", "JavaUTF8": "é\t=#", "Literal": `é\t=#`} {
		assert.Equal(t, []Entry{{"password", want, 1}}, mustParse(t, parsers[name], `password=é\t=#`), name)
	}
}

func TestLiteralJoinsNoLinesAndKeepsEveryByte(t *testing.T) {
	assert.Equal(t, []Entry{{"a", `1\`, 1}, {"b:c", "\xff\xa0", 2}, {"d", "", 3}},
		mustParse(t, ParseLiteral, "a=1\\ \t\nb:c=\xff\xa0\nd="))
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	for name, parse := range parsers {
		for _, mark := range []string{"", "\ufeff"} {
			for _, end := range []string{"\n", "\r\n", "\r"} {
				text := mark + strings.Join([]string{"a=1", "", " # note", " \t", "\tb = 2", ""}, end)
				assert.Equal(t, []Entry{{"a", "1", 1}, {"b", "2", 5}}, mustParse(t, parse, text), "%s %q", name, text)
			}
		}
	}
}

func TestUTF16KeepsItsCharacters(t *testing.T) {
	for name, parse := range parsers {
		for _, text := range []string{"\xff\xfea\x00=\x00\xe9\x00\xac\x20", "\xfe\xff\x00a\x00=\x00\xe9\x20\xac"} {
			assert.Equal(t, []Entry{{"a", "é€", 1}}, mustParse(t, parse, text), "%s %q", name, text)
		}
	}
}

func TestAUTF8MarkChangesNoValue(t *testing.T) {
	for _, mark := range []string{"", "\ufeff"} {
		assert.Equal(t, []Entry{{"a", "éÃ©", 1}}, mustParse(t, ParseJava, mark+"a=\xe9é"))
		assert.Equal(t, []Entry{{"a", "\xe9é", 1}}, mustParse(t, ParseLiteral, mark+"a=\xe9é"))
	}
}

func TestErrorsGiveTheLineAndNothingOnIt(t *testing.T) {
	for _, c := range []struct{ parser, line, want string }{
		{"Java", `password=hunter\user`, "four hexadecimal digits"},
		{"Java", `hunter\u12`, "four hexadecimal digits"},
		{"JavaUTF8", "password=hunter\xe9", "not UTF-8"},
		{"Literal", "hunter", "expected key=value"},
		{"Literal", "=hunter", "expected key=value"},
	} {
		_, err := parsers[c.parser]([]byte("a=1\r\n" + c.line))
		var refusal *Error
		require.ErrorAs(t, err, &refusal, c.line)
		assert.Equal(t, 2, refusal.Line)
		assert.Contains(t, refusal.Reason, c.want)
		assert.NotContains(t, err.Error(), "hunter")
	}
}

// BenchmarkParseJava should show the same MB/s at both sizes.
func BenchmarkParseJava(b *testing.B) {
	for name, unit := range map[string]string{"entries": "a=b\r", "continued": "a\\\n", "backslashes": `\`} {
		for size, length := range map[string]int{"64KiB": 1 << 16, "1MiB": 1 << 20} {
			data := []byte(strings.Repeat(unit, length/len(unit)))
			b.Run(name+"/"+size, func(b *testing.B) {
				b.SetBytes(int64(len(data)))
				for b.Loop() {
					_, err := ParseJava(data)
					require.NoError(b, err)
				}
			})
		}
	}
}
