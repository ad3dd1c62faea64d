package text_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/text"
)

func TestWhatDoesNotPrintIsEscaped(t *testing.T) {
	leaktest.Check(t)
	for raw, want := range map[string]string{
		`it's "naïve"`: `it's "naïve"`,
		"a\r\nb":       `a\r\nb`,
		"\x1b[2J":      `\x1b[2J`,
		"\u202eevil":   `\u202eevil`,
		"\xff":         `\ufffd`,
	} {
		assert.Equal(t, want, text.Printable(raw))
	}
}

func TestALongLineIsCutBetweenCharacters(t *testing.T) {
	leaktest.Check(t)
	assert.Equal(t, strings.Repeat("a", 2048), text.Printable(strings.Repeat("a", 2048)))
	assert.Equal(t, strings.Repeat("語", 683)+"…", text.Printable(strings.Repeat("語", 5000)))
}

func TestDecode(t *testing.T) {
	for data, want := range map[string]string{
		"":                                 "",
		"a":                                "a",
		"\ufeff":                           "",
		"\xff\xfe":                         "",
		"\ufeffé":                          "é",
		"\xff\xfe\xe9\x00\x3d\xd8\x11\xdd": "é🔑",
		"\xfe\xff\x00\xe9\xd8\x3d\xdd\x11": "é🔑",
		"\xff\xfea\x00b":                   "a\ufffd",
		"caf\xe9":                          "caf\xe9",
		"\ufeffcaf\xe9":                    "caf\xe9",
		"\xff\xfe" + strings.Repeat("\xac\x20", 5000): strings.Repeat("€", 5000),
	} {
		assert.Equal(t, want, text.Decode([]byte(data)), "%.20q", data)
	}
}
