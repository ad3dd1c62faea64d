package properties_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/properties"
)

func TestVariables(t *testing.T) {
	entries, err := properties.ParseVariables(
		[]byte("# c\r\nA=a\\b#c # d\n export B='x\n\\y' # e\nC=\"\\\"\\\\\\$\\n\"\nD\nE= # f"))
	require.NoError(t, err)
	assert.Equal(t, []properties.Entry{
		{Key: "A", Value: `a\b#c`, Line: 2}, {Key: "B", Value: "x\n\\y", Line: 3}, {Key: "C", Value: `"\$\n`, Line: 5},
		{Key: "D", Line: 6}, {Key: "E", Line: 7},
	}, entries)

	for _, text := range []string{"A='hunter2", `A="a"hunter2`, "hunter2 b"} {
		_, err := properties.ParseVariables([]byte(text))
		require.ErrorContains(t, err, "line 1: ")
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

// FuzzParseVariables reads its input as a file, and then as a value in quotes.
func FuzzParseVariables(f *testing.F) {
	f.Add("export A=\"b\\\n\\\"\" # c\nD='e'\nF")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := properties.ParseVariables([]byte(text)); err != nil {
			require.ErrorAs(t, err, new(*properties.Error))
		}
		if utf8.ValidString(text) && !strings.Contains(text, "\r") {
			escaped := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text)
			entries, err := properties.ParseVariables([]byte(`A="` + escaped + `"`))
			require.NoError(t, err)
			require.Equal(t, []properties.Entry{{Key: "A", Value: text, Line: 1}}, entries)
		}
	})
}
