package route

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/linkerr"
)

const secret = "4711"

func TestAURLIsShownWithoutItsLogin(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "",
		"socks5://proxy:1080":                "socks5://proxy:1080",
		"SOCKS5H://Proxy:1080/":              "socks5://proxy:1080",
		"http://4711@[::1]:3128":             "http://[::1]:3128",
		"http://alice:4711%2F%23@proxy:3128": "http://proxy:3128",
		"http://alice:a@4711@proxy:3128":     "http://proxy:3128",
	} {
		assert.NoError(t, NewURL(text).Check(), text)
		assert.Equal(t, want, NewURL(text).String())
	}
}

func TestAMalformedURLIsRefusedAndNotQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"alice:4711@proxy:1080":            "must start with",
		"4711://proxy:1080":                "must start with",
		"socks4://alice:4711@proxy:1080":   "must start with",
		"socks5":                           "percent-encode",
		"https://alice:4711@proxy:443":     "cannot speak TLS",
		"http://alice:4711/x@proxy:3128":   "percent-encode",
		"http://alice:4711?@proxy:3128":    "percent-encode",
		"http://alice:4711#@proxy:3128":    "percent-encode",
		"http://alice:4711%zz@proxy:3128":  "percent-encode",
		"http://alice:4711 x@proxy:3128":   "percent-encode",
		"http://alice:4711\r\n@proxy:3128": "percent-encode",
		"http://alice:x4711":               "percent-encode",
		"http://alice:4711@proxy":          "needs a host and a port",
		"http://alice:4711@proxy:0":        "needs a host and a port",
		"http://alice:4711@:3128":          "needs a host and a port",
		"http://:4711@proxy:3128":          "no user name",
		"http://a%3Ab:4711@proxy:3128":     "colon",

		"socks5://alice:" + strings.Repeat(secret, 64) + "@proxy:1080": "255 bytes",
		"http://alice:" + strings.Repeat(secret, 2048) + "@proxy:3128": "8 KiB",
	} {
		_, err := New(NewURL(text), nil)
		require.ErrorIs(t, err, linkerr.Config, text)
		assert.ErrorContains(t, err, want, text)
		assert.NotContains(t, fmt.Sprintf("%v %#v %v", err, err, NewURL(text)), secret)
	}
}

func TestConnectToMatchesEachSpellingAndAppliesOnce(t *testing.T) {
	connectTo := map[string]string{"Broker-1:9093": "tunnel:1", "tunnel:1": "other:2", "[0::1]:9093": "[::1]:3"}
	r, err := New(URL{}, connectTo)
	require.NoError(t, err)
	clear(connectTo)
	for addr, want := range map[string]string{
		"BROKER-1:09093": "tunnel:1", "[::1]:9093": "[::1]:3", "Broker-1:9094": "Broker-1:9094",
	} {
		assert.Equal(t, want, r.To(addr).FirstHop())
	}
}

func TestABadConnectToIsRefusedAndNotQuoted(t *testing.T) {
	for _, connectTo := range []map[string]string{
		{"broker": "tunnel:1"}, {"broker:1": ""},
		{"alice:4711@broker:1": "tunnel:1"}, {"broker:1": "alice:4711@tunnel:1"},
		{"broker:1": "tunnel:1", "BROKER:1": "tunnel:2"},
	} {
		_, err := New(URL{}, connectTo)
		require.ErrorIs(t, err, linkerr.Config, connectTo)
		assert.NotContains(t, err.Error(), secret)
	}
}
