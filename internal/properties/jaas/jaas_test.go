package jaas

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	module, err := Parse("/* a\r\n */ a.B$C REQUIRED user=first user = $Connection-1.x // note\n" +
		`'a key'='"' password="a \";${x}\\\t\101\400\u0041" ; /* end */`)
	require.NoError(t, err)
	assert.Equal(t, Module{Name: "a.B$C", Flag: "required", Line: 2, Options: map[string]string{
		"user": "$Connection-1.x", "a key": `"`, "password": "a \";${x}\\\tA 0u0041",
	}}, module)
}

func TestParseFileReadsOneSection(t *testing.T) {
	home, err := os.UserHomeDir()
	require.NoError(t, err)
	module, err := ParseFile("\ufeffKafkaServer { a.A required b=\"${unset}\"; a.B optional; };\r\n"+
		"KafkaClient {\r\n a.C required\r\n keyTab=\"${user.home}${/}k\" star=* kept=\"${{a}}${b\";\r\n};\r\n",
		"KafkaClient")
	require.NoError(t, err)
	assert.Equal(t, Module{Name: "a.C", Flag: "required", Line: 3, Options: map[string]string{
		"keyTab": home + string(filepath.Separator) + "k", "star": "*", "kept": "${{a}}${b",
	}}, module)
}

func TestParseFileReadsUTF16(t *testing.T) {
	utf16 := "\xfe\xff\x00" + strings.Join(strings.Split("KafkaClient { M required a=b; };", ""), "\x00")
	module, err := ParseFile(utf16, "KafkaClient")
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"a": "b"}, module.Options)
}

func assertRefusal(t *testing.T, err error, line int, fix string) {
	t.Helper()
	var refusal *Error
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, line, refusal.Line)
	assert.Contains(t, refusal.Reason, fix)
	assert.NotContains(t, err.Error(), "hunter")
}

func TestErrorsSayTheFixAndQuoteNothing(t *testing.T) {
	for text, fix := range map[string]string{
		``:                                   "expected a login module",
		`M hunter;`:                          "add required",
		`"M required password='hunter';"`:    "no quotes around the whole",
		`M required password="hunter"`:       "semicolon: add one",
		`M required password=1hunter;`:       "put it in double quotes",
		`M required password=a@hunter;`:      "double quotes",
		`M required password=a hunter;`:      "double quotes",
		`M required password="a"hunter"b";`:  "escape a quote",
		`M required a="b", password=hunter;`: "separate options with blanks",
		`M required password="hunter\";`:     "a quote is not closed",
		`M required password=a/hunter;`:      "a slash outside quotes",
		`M required keyTab=/hunter;`:         "a slash outside quotes",
		`M required password=a;hunter;`:      "holds a semicolon in double quotes",
		`M required; hunter required;`:       "keep one login module",
		`M required; # hunter`:               "use // for a comment",
	} {
		t.Run(text, func(t *testing.T) {
			_, err := Parse(text)
			assertRefusal(t, err, 1, fix)
		})
	}
}

func TestFileErrorsSayTheLineAndTheFix(t *testing.T) {
	for _, c := range []struct {
		text string
		line int
		fix  string
	}{
		{"K\x00a\x00", 1, "expected a section"},
		{"kafkaclient { M required; };", 1, "no section KafkaClient"},
		{"KafkaClient { };", 1, "no section KafkaClient"},
		{"M required password=hunter;", 1, "expected a section"},
		{"KafkaClient {\nM required password=hunter\n};", 2, "semicolon: add one"},
		{"KafkaClient {\nM required;\n}\n", 3, "the section is not closed"},
		{"KafkaClient {\nM required\npassword='hunter';\n};", 3, "use double quotes"},
		{"KafkaClient {\nM required password=\"${hunter}\";\n};", 2, "system property"},
		{"KafkaClient {\nM required;\nN optional;\n};", 3, "several login modules"},
		{"hunter { };\nhunter { };", 2, "the same name"},
	} {
		t.Run(c.fix, func(t *testing.T) {
			_, err := ParseFile(c.text, "KafkaClient")
			assertRefusal(t, err, c.line, c.fix)
		})
	}
}

// BenchmarkParseFile should show the same MB/s at both sizes.
func BenchmarkParseFile(b *testing.B) {
	for name, unit := range map[string]string{"options": `a="\1" `, "comments": "/**/", "expansions": "${/}"} {
		for size, length := range map[string]int{"64KiB": 1 << 16, "1MiB": 1 << 20} {
			body := strings.Repeat(unit, length/len(unit))
			if name == "expansions" {
				body = `a="` + body + `"`
			}
			text := "S { M required " + body + "; };"
			b.Run(name+"/"+size, func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					_, err := ParseFile(text, "S")
					require.NoError(b, err)
				}
			})
		}
	}
}
