//go:build unix

package integration

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/internal/properties"
	"github.com/klink/klink/internal/properties/jaas"
)

const casesPerGrammar = 5000

// reading is what a parser made of a text, or nil if it refused it.
type reading map[string]string

// grammar has the name by which testdata/Parsers.java knows it.
type grammar struct {
	name     string
	generate func(generator) string
	read     func(text string) reading
}

var grammars = []grammar{
	{
		"properties", generator.properties, func(text string) reading {
			return entries(properties.ParseJava([]byte(text)))
		},
	},
	{
		"properties-utf8", generator.properties, func(text string) reading {
			return entries(properties.ParseJavaUTF8([]byte(text)))
		},
	},
	{"jaas", generator.jaasConfig, func(text string) reading { return module(jaas.Parse(text)) }},
	{"jaas-in-properties", generator.jaasInProperties, jaasInProperties},
	{
		"login-file", generator.loginFile, func(text string) reading {
			return module(jaas.ParseFile(text, "KafkaClient"))
		},
	},
}

func TestParsersAgreeWithJava(t *testing.T) {
	var cases []parserCase
	for _, grammar := range grammars {
		g := generator{rand.New(rand.NewPCG(1, uint64(len(cases))))}
		for range casesPerGrammar {
			cases = append(cases, parserCase{grammar.name, grammar.generate(g)})
		}
	}
	readings := askJava(t, cases...)

	for i, grammar := range grammars {
		t.Run(grammar.name, func(t *testing.T) {
			refused := 0
			for j := i * casesPerGrammar; j < (i+1)*casesPerGrammar; j++ {
				java, ours := readings[j], grammar.read(cases[j].text)
				// Java makes an empty key of a lone backslash at the end of a file, after LF but not after CRLF.
				if strings.HasSuffix(strings.TrimRight(cases[j].text, "\r\n"), `\`) {
					delete(java, "")
					delete(ours, "")
				}
				require.Equal(t, java, ours, "%q", cases[j].text)
				if java == nil {
					refused++
				}
			}
			t.Logf("both refused %d of %d", refused, casesPerGrammar)
			assert.Greater(t, refused, casesPerGrammar/20, "too few malformed texts")
			assert.Less(t, refused, casesPerGrammar*3/4, "too few well-formed texts")
		})
	}
}

func TestAWindowsFileWithAnAwkwardLoginReadsAsInJava(t *testing.T) {
	const file = "sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \\\r\n" +
		"  username=\"$ConnectionString\" \\\r\n" +
		`  password="a b\\"c,d;e${x}\\\\";` + "\r\n"
	want := reading{
		"name": "org.apache.kafka.common.security.plain.PlainLoginModule", "flag": "required",
		"option username": "$ConnectionString", "option password": `a b"c,d;e${x}\`,
	}
	assert.Equal(t, want, jaasInProperties(file))

	const value = " \\u0041\t#=:\r\n\x00é鍵🔑\\"
	assert.Equal(t, []reading{want, {"key": value}},
		askJava(t, parserCase{"jaas-in-properties", file}, parserCase{"properties", "key=" + properties.Escape(value)}))
}

func entries(all []properties.Entry, err error) reading {
	if err != nil {
		return nil
	}
	values := reading{}
	for _, entry := range all {
		values[entry.Key] = entry.Value
	}
	return values
}

func module(m jaas.Module, err error) reading {
	if err != nil {
		return nil
	}
	values := reading{"name": m.Name, "flag": m.Flag}
	for name, value := range m.Options {
		values["option "+name] = value
	}
	return values
}

func jaasInProperties(text string) reading {
	return module(jaas.Parse(entries(properties.ParseJava([]byte(text)))["sasl.jaas.config"]))
}

type parserCase struct{ grammar, text string }

func askJava(t *testing.T, cases ...parserCase) (readings []reading) {
	t.Helper()
	var input strings.Builder
	for _, c := range cases {
		fmt.Fprintf(&input, "%s %x\n", c.grammar, c.text)
	}
	output, err := broker.LocalJava(t).Run(testContext(t), "testdata/Parsers.java", input.String(),
		filepath.Join(t.TempDir(), "jaas.conf"))
	require.NoError(t, err)

	unhex := func(text string) string {
		decoded, err := hex.DecodeString(text)
		require.NoError(t, err)
		return string(decoded)
	}
	for line := range strings.Lines(output) {
		var values reading
		if pairs, read := strings.CutPrefix(line, "read"); read {
			values = reading{}
			for pair := range strings.FieldsSeq(pairs) {
				key, value, _ := strings.Cut(pair, "=")
				values[unhex(key)] = unhex(value)
			}
		}
		readings = append(readings, values)
	}
	require.Len(t, readings, len(cases))
	return readings
}
