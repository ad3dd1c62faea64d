package printable_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/internal/leaktest"
	"github.com/klink/klink/internal/printable"
)

func TestWhatDoesNotPrintIsEscaped(t *testing.T) {
	leaktest.Check(t)
	for text, want := range map[string]string{
		`it's "naïve"`: `it's "naïve"`,
		"a\r\nb":       `a\r\nb`,
		"\x1b[2J":      `\x1b[2J`,
		"\u202eevil":   `\u202eevil`,
		"\xff":         `\ufffd`,
	} {
		assert.Equal(t, want, printable.Line(text))
	}
}

func TestALongLineIsCutBetweenCharacters(t *testing.T) {
	leaktest.Check(t)
	assert.Equal(t, strings.Repeat("a", 2048), printable.Line(strings.Repeat("a", 2048)))
	assert.Equal(t, strings.Repeat("語", 683)+"…", printable.Line(strings.Repeat("語", 5000)))
}
