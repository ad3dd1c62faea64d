package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/config"
)

func TestARouteIsReadInBothDialects(t *testing.T) {
	for _, dialect := range []config.Dialect{config.Java, config.Librdkafka} {
		cfg := read(t, "klink.via=socks5://alice:"+secret+"@proxy:1080 \r\n"+
			"klink.connect.to=B1:9093=127.0.0.1:1, [::1]:9093 = tunnel:2,\r\n", config.WithDialect(dialect))
		assert.Equal(t, "socks5://proxy:1080", cfg.Via.String())
		assert.Equal(t, map[string]string{"b1:9093": "127.0.0.1:1", "[::1]:9093": "tunnel:2"}, cfg.ConnectTo)
		assert.Empty(t, cfg.Warnings)
	}
	cfg := read(t, "klink.via=http://proxy:3128", override("klink.via", ""))
	assert.Zero(t, cfg.Via)
	assert.Nil(t, cfg.ConnectTo)
}

func TestABadRouteIsRefusedByItsKey(t *testing.T) {
	for text, want := range map[string]string{
		"klink.via=alice:" + secret + "@proxy:1080":         "line 1: klink.via: must start with socks5://",
		"klink.via=http://alice:" + secret + "/@proxy:1080": "line 1: klink.via: is not http://",
		"klink.connect.to=a:1=b:2," + secret: "line 1: klink.connect.to: " +
			"entry 2 is not HOST:PORT=ADDR:PORT",
		"klink.connect.to=a:1=u:" + secret + "@b:2": "entry 1 does not send a:1 to a host and a port",
		"klink.connect.to=a:1=b:2,A:1=b:3":          "entry 2 gives a:1 a second address",
	} {
		assert.Contains(t, refusal(t, text), want)
	}
}

func TestWithoutProvidersRefusesARoute(t *testing.T) {
	for _, text := range []string{"klink.via=http://proxy:3128", "klink.connect.to=a:1=b:2"} {
		assert.Contains(t, refusal(t, text, config.WithoutProviders()), "chooses a route")
	}
}

func TestAMisspeltRouteKeyGetsAWarning(t *testing.T) {
	warnings := read(t, "klink.proxy=socks5://alice:"+secret+"@proxy:1080").Warnings
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "klink.proxy: is not a known key")
}
