package config_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/config"
)

func TestDialectDecidesThePasswordAndTheAdvice(t *testing.T) {
	const kcat = "sasl.username=u\nsasl.password="
	for name, c := range map[string]struct {
		text         string
		force        config.Dialect
		want, advice string
	}{
		"librdkafka keeps backslashes": {
			text: kcat + `a\tb`, want: `a\tb`, advice: "line 4: sasl.password was read as librdkafka",
		},
		"librdkafka keeps UTF-8":       {text: kcat + "é", want: "é", advice: "read as librdkafka"},
		"librdkafka has no bad escape": {text: kcat + `a\user`, want: `a\user`, advice: "read as librdkafka"},
		"librdkafka continues no line": {
			text: "sasl.password=a\\\nsasl.username=u", want: `a\`, advice: "read as librdkafka",
		},
		"kcat undoes two escapes": {text: kcat + `a\:b\=c\\=`, want: `a:b=c\=`, advice: "read as librdkafka"},
		"nothing to disagree on":  {text: kcat + "a=b:c#d", want: "a=b:c#d"},
		"forced to Java": {
			text: kcat + `a\tb`, force: config.Java, want: "a\tb", advice: "read as Java",
		},
		"a key of Java's wins": {
			text: kcat + `a\\b` + "\nssl.protocol=TLS", want: `a\b`, advice: "read as Java",
		},
		"JAAS takes four backslashes": {
			text: jaasLine + `username=u password="a\\\\b";`, want: `a\b`,
			advice: "line 3: sasl.jaas.config was read as Java",
		},
		"forced to librdkafka": {
			text: jaasLine + `username=u password="é";`, force: config.Librdkafka, want: "é",
			advice: "read as librdkafka",
		},
		"Java reads UTF-8 as Latin-1": {
			text: jaasLine + "\\\n username=u \\\n password=\"é\" \\\n;", want: "Ã©", advice: "read as Java",
		},
		"continued Latin-1 is no ambiguity": {text: jaasLine + "\\\n username=u \\\n password=\"\xe9\";", want: "é"},
		"continued lines are no ambiguity":  {text: jaasLine + "\\\r\n username=u \\\r\n password=\"p\";", want: "p"},
		"other keys are no cause for doubt": {text: kcat + "p\nclient.id=é", want: "p"},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := read(t, usePlain+c.text, config.WithDialect(c.force))
			assert.Equal(t, "u "+c.want, sent(t, cfg))
			adviser, advises := cfg.SASL.(authenticator.Adviser)
			require.Equal(t, c.advice != "", advises)
			if advises {
				assert.Contains(t, adviser.Advice(), c.advice)
			}
		})
	}
	assert.Contains(t, refusal(t, "", config.WithDialect("perl")), "must be java or librdkafka")
}

func TestOverrideDoesNotChangeHowAFileIsRead(t *testing.T) {
	cfg := read(t, usePlain+"sasl.username=u\nsasl.password=a\\b", override("ssl.protocol", "TLSv1.2"))
	assert.Equal(t, `u a\b`, sent(t, cfg))
}

func TestMapValuesHaveNoEscapes(t *testing.T) {
	cfg, err := config.FromMap(map[string]string{
		"security.protocol": "SASL_SSL", "sasl.mechanisms": "PLAIN ", "sasl.username": "u", "sasl.password": ` é\t `,
	})
	require.NoError(t, err)
	assert.Equal(t, `u  é\t `, sent(t, cfg))
}

func TestWindowsSavedFilesWork(t *testing.T) {
	for _, login := range []string{aliceLogin, "sasl.username=alice\nsasl.password=" + secret + "\n"} {
		cfg := read(t, "\ufeff"+strings.ReplaceAll(usePlain+login, "\n", " \r\n\r\n"))
		assert.Equal(t, "SASL_SSL", cfg.Protocol())
		assert.Equal(t, "alice "+secret, sent(t, cfg))
		assert.Empty(t, cfg.Warnings)
	}
	assert.Contains(t, refusal(t, useTLS+`ssl.truststore.location=C:\certs\ca.jks`), "write each backslash twice")
	assert.Contains(t, refusal(t, useTLS+`ssl.truststore.location=C:\users\ca.jks`), "line 2: ")
}

func TestUTF16NeedsItsByteOrderMark(t *testing.T) {
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		for _, login := range []string{jaasLine + `username=u password="é€";`, "sasl.username=u\nsasl.password=é€"} {
			encoder := unicode.UTF16(order, unicode.UseBOM).NewEncoder()
			saved, err := encoder.String("# Kafka\r\n" + usePlain + login + "\r\n")
			require.NoError(t, err)
			assert.Equal(t, "u é€", sent(t, read(t, saved)))
			assert.Contains(t, refusal(t, saved[2:]), "save the file as UTF-8")
			refusal(t, saved[2:], config.WithDialect(config.Librdkafka))
		}
	}
}
