package jaas

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var quoteEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)

// FuzzParsers checks that both grammars point at a real line and quote nothing, and that any text can be a value.
func FuzzParsers(f *testing.F) {
	f.Add(`M required a="hunter\"\101" /* c */ b='c' d=e; // f`)
	f.Add("A { };\r\nKafkaClient { M required a=\"hunter${/}${{b}}\" c=*; };")
	parseFile := func(text string) (Module, error) { return ParseFile(text, "KafkaClient") }
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) (Module, error){Parse, parseFile} {
			module, err := parse(text)
			line := module.Line
			if err != nil {
				var refusal *Error
				require.ErrorAs(t, err, &refusal)
				require.NotContains(t, refusal.Reason, "hunter")
				line = refusal.Line
			}
			require.Positive(t, line)
			require.LessOrEqual(t, line, 1+strings.Count(text, "\n")+strings.Count(text, "\r"))
		}
		module, err := Parse(`M required a="` + quoteEscaper.Replace(text) + `";`)
		require.NoError(t, err)
		require.Equal(t, map[string]string{"a": text}, module.Options)
	})
}
