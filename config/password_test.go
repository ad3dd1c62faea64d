package config_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
)

func TestTokenauthChoosesADelegationToken(t *testing.T) {
	for option, want := range map[string]struct{ token, warning bool }{
		`tokenauth="true"`:   {token: true},
		`tokenauth=TRUE`:     {token: true},
		`tokenauth=" true "`: {token: true},
		`tokenauth="False"`:  {},
		``:                   {},
		`tokenauth="yes"`:    {warning: true},
		`tokenAuth="true"`:   {warning: true},
	} {
		for _, name := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
			cfg := read(t, "security.protocol=SASL_SSL\nsasl.mechanism="+name+
				"\nsasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required "+
				"username=id password="+secret+" "+option+";")
			exchange, err := cfg.SASL.Start(t.Context(), authenticator.Link{})
			require.NoError(t, err)
			opening, _, err := exchange.Step(t.Context(), nil)
			require.NoError(t, err)

			assert.Equal(t, name, cfg.SASL.Name())
			assert.Equal(t, want.token, strings.HasSuffix(string(opening), ",tokenauth=true"), option)
			assert.Equal(t, want.warning, len(cfg.Warnings) > 0, "%s: %q", option, cfg.Warnings)
		}
	}
}
