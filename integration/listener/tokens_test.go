//go:build unix

package listener

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/internal/testkit/jwttest"
)

// The tests of package jwks hold klink to each case's verdict. docs/server.md lists these differences.
func TestKafkasValidatorGivesTheSameVerdicts(t *testing.T) {
	java := broker.LocalJava(t)
	keySet, cases := jwttest.Cases()
	var tokens strings.Builder
	for _, c := range cases {
		tokens.WriteString(c.Token + "\n")
	}
	output, err := java.Run(testContext(t), "testdata/Verdicts.java", tokens.String(),
		"file:"+write(t, keySet), jwttest.Issuer, jwttest.Audience)
	require.NoError(t, err)
	verdicts := strings.Fields(output)
	require.Len(t, verdicts, len(cases))

	var onlyKafkaTakes, onlyKlinkTakes []string
	for i, c := range cases {
		switch kafkaTakes := verdicts[i] == "alice"; {
		case kafkaTakes && c.Refusal != "":
			onlyKafkaTakes = append(onlyKafkaTakes, c.Name)
		case !kafkaTakes && c.Refusal == "":
			onlyKlinkTakes = append(onlyKlinkTakes, c.Name)
		}
	}
	assert.Equal(t, []string{
		"HMAC with a published secret", "another algorithm than the key's", "a published private key",
		"expired within the skew", "over 64 KiB",
	}, onlyKafkaTakes)
	assert.Equal(t, []string{"a scope twice"}, onlyKlinkTakes)
}
