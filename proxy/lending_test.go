package proxy

import (
	"crypto/tls"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
)

func TestAProxyMayListenBeyondLoopbackIfItLendsNothingToStrangers(t *testing.T) {
	lends := klink.Config{SASL: plain.New("proxy", "secret")}
	for name, config := range map[string]Config{
		"it has no credentials": {Brokers: klink.Config{TLS: &tls.Config{}}},
		"that is allowed":       {Brokers: lends, AllowAnonymous: true},
		"clients log in":        {Brokers: lends, Clients: klink.ServerConfig{SASL: []authenticator.ServerMechanism{}}},
		"clients show a certificate": {
			Brokers: lends, Clients: klink.ServerConfig{TLS: &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert}},
		},
	} {
		_, err := newIdentities(config, false)
		assert.NoError(t, err, name)
	}
}
