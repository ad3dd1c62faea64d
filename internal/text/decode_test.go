package text

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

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
		assert.Equal(t, want, Decode([]byte(data)), "%.20q", data)
	}
}
