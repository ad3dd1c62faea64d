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
