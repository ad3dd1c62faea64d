package tlsconf

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWarningIsOnePrintableLine(t *testing.T) {
	var h Handshake
	h.warn("a\x1b[2J\nb")
	assert.Equal(t, []string{`a\x1b[2J\nb`}, h.Warnings())
}
