package klinktest_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

func describePeer(_ context.Context, request klinktest.Request) ([]byte, error) {
	peer := request.Peer
	description := fmt.Appendf(nil, "encrypted=%t principal=%s", peer.Encrypted, peer.Principal)
	if peer.SASL != nil {
		description = fmt.Appendf(description, " by %s", peer.SASL.Mechanism)
	}
	return description, nil
}

func TestConfigMatchesEveryProtocol(t *testing.T) {
	leaktest.Check(t)
	for _, test := range []struct {
		protocol klinktest.Protocol
		mutual   bool
		want     string
	}{
		{"", false, "encrypted=true principal=alice by SCRAM-SHA-512"},
		{klinktest.Plaintext, false, "encrypted=false principal="},
		{klinktest.SSL, false, "encrypted=true principal="},
		{klinktest.SSL, true, "encrypted=true principal=CN=alice"},
		{klinktest.SASLPlaintext, false, "encrypted=false principal=alice by SCRAM-SHA-512"},
		{klinktest.SASLSSL, true, "encrypted=true principal=alice by SCRAM-SHA-512"},
	} {
		t.Run(fmt.Sprint(test.protocol, " mutual=", test.mutual), func(t *testing.T) {
			server := start(t, klinktest.Options{
				Protocol: test.protocol, RequireClientCert: test.mutual, Handler: describePeer,
			})
			assert.Equal(t, test.want, connect(t, server.Config()).exchange("who"))
		})
	}
}

func TestEveryMechanismChecksThePassword(t *testing.T) {
	leaktest.Check(t)
	for _, protocol := range []klinktest.Protocol{klinktest.SASLSSL, klinktest.SASLPlaintext} {
		server := start(t, klinktest.Options{Protocol: protocol, Handler: describePeer})
		for _, mechanism := range []func(user, password string) authenticator.Mechanism{plain.New,
			scram.SHA256, scram.SHA512} {
			config := server.Config()
			config.SASL = mechanism(server.Credentials())
			assert.Contains(t, connect(t, config).exchange("who"), "alice by "+config.SASL.Name())
			config.SASL = mechanism("alice", "wrong")
			assert.ErrorIs(t, connect(t, config).failure("who"), linkerr.BadCredentials)
		}
	}
}

func TestEndpointsShareNeitherTrustNorPassword(t *testing.T) {
	leaktest.Check(t)
	server, other := start(t, klinktest.Options{}), start(t, klinktest.Options{})
	config := other.Config()
	config.Brokers[0] = server.Addr()
	assert.ErrorIs(t, connect(t, config).failure("who"), linkerr.UnknownCA)
	config.TLS = server.Config().TLS
	assert.ErrorIs(t, connect(t, config).failure("who"), linkerr.BadCredentials)
}

func TestRequiredClientCertificate(t *testing.T) {
	leaktest.Check(t)
	server := start(t, klinktest.Options{Protocol: klinktest.SSL, RequireClientCert: true, Handler: describePeer})
	config := server.Config()
	config.TLS.Certificates = nil
	assert.ErrorIs(t, connect(t, config).failure("who"), linkerr.ClientCertRequired)
	assert.NotEmpty(t, server.Config().TLS.Certificates, "each Config is a copy")

	bob, err := server.CA().Issue(certs.Leaf{CommonName: "bob"})
	require.NoError(t, err)
	config.TLS.Certificates = []tls.Certificate{bob}
	assert.Contains(t, connect(t, config).exchange("who"), "CN=bob")
}

func TestALoginOnAListenerWithoutSASLFailsAsOnKafka(t *testing.T) {
	leaktest.Check(t)
	server := start(t, klinktest.Options{Protocol: klinktest.Plaintext})
	config := klink.Config{Brokers: []string{server.Addr()}, SASL: scram.SHA512(server.Credentials())}
	assert.ErrorIs(t, connect(t, config).failure("who"), linkerr.PeerWithoutSASL)
}

func TestBadOptionsAreRefused(t *testing.T) {
	leaktest.Check(t)
	for want, options := range map[string]klinktest.Options{
		`Protocol is "TLS"`:     {Protocol: "TLS"},
		"needs TLS":             {Protocol: klinktest.SASLPlaintext, RequireClientCert: true},
		"needs SASL":            {Protocol: klinktest.SSL, SessionLifetime: 1},
		"certificate needs TLS": {Protocol: klinktest.Plaintext, RequestClientCert: true},
		"mechanism needs SASL":  {Protocol: klinktest.SSL, Mechanisms: []klinktest.Mechanism{klinktest.Plain}},
		`has "plain"`:           {Mechanisms: []klinktest.Mechanism{"plain"}},
		"PLAIN twice": {
			Mechanisms:    []klinktest.Mechanism{klinktest.Plain},
			OwnMechanisms: []authenticator.ServerMechanism{plain.Server(nil)},
		},
		"key 3": {APIVersions: []transport.APIVersion{{Key: 3}}},
		"key 0": {APIVersions: []transport.APIVersion{{Key: 0}, {Key: 0}}},
	} {
		_, err := klinktest.Start(options)
		assert.ErrorIs(t, err, linkerr.Config)
		assert.ErrorContains(t, err, want)
	}
}

func TestThePasswordNeverPrints(t *testing.T) {
	leaktest.Check(t)
	server := start(t, klinktest.Options{RequireClientCert: true})
	_, password := server.Credentials()
	for _, verb := range []string{"%v", "%+v", "%#v", "%s"} {
		assert.NotContains(t, fmt.Sprintf(verb+verb+verb, server, *server, server.Config()), password)
	}
}
