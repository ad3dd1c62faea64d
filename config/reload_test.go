package config_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
)

func TestAProvidersPasswordIsReloadedAndKeptWhenItsFileIsRemoved(t *testing.T) {
	dir := tempDir(t)
	for name, form := range map[string]struct{ settings, prefix string }{
		"file":      {jaasLine + `username="alice" password="${file:` + dir + `/secret:p}";`, "p="},
		"directory": {"sasl.username=alice\nsasl.password=${dir:" + dir + ":secret}", ""},
	} {
		t.Run(name, func(t *testing.T) {
			path := writeIn(t, dir, "secret", form.prefix+"one\n")
			cfg := read(t, providers+usePlain+form.settings)
			advice := cfg.SASL.(authenticator.Adviser).Advice
			assert.Equal(t, "alice one", sent(t, cfg))

			writeIn(t, dir, "secret", form.prefix+secret+"\r\n")
			assert.Equal(t, "alice "+secret, sent(t, cfg))
			assert.Empty(t, advice())

			writeIn(t, dir, "secret", "")
			assert.Equal(t, "alice "+secret, sent(t, cfg), "the file is being rewritten")
			require.NoError(t, os.Remove(path))
			assert.Equal(t, "alice "+secret, sent(t, cfg))
			assert.Contains(t, advice(), "the last good credentials were sent")
			assert.NotContains(t, advice(), secret)

			writeIn(t, dir, "secret", form.prefix+"three")
			assert.Equal(t, "alice three", sent(t, cfg))
			assert.Empty(t, advice())
		})
	}
}

func TestAProvidersDelegationTokenIsReloaded(t *testing.T) {
	dir := tempDir(t)
	file := writeIn(t, dir, "token", "id=one\nhmac=AAAA")
	cfg := read(t, providers+"security.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-512\n"+jaasLine+
		strings.ReplaceAll(`username="${file:F:id}" password="${file:F:hmac}" tokenauth=true;`, "F", file))
	writeIn(t, dir, "token", "id=two\nhmac=BBBB")
	exchange, err := cfg.SASL.Start(t.Context(), authenticator.Link{})
	require.NoError(t, err)
	opening, _, err := exchange.Step(t.Context(), nil)
	require.NoError(t, err)
	assert.Regexp(t, `^n,,n=two,.*,tokenauth=true$`, string(opening))
	assert.Contains(t, cfg.SASL.(authenticator.Adviser).Advice(), "base64")
}
