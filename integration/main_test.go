package integration

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/integration/broker"
)

// Listeners beyond the standard four.
const (
	tls12Listener   = "TLS12"
	expiredListener = "EXPIRED"
	// strictListener wants a client certificate, and then a login by SCRAM-SHA-512 alone.
	strictListener = "STRICT"
	// scriptListener and briefListener take the scripted login conversations.
	scriptListener = "SCRIPT"
	briefListener  = "BRIEF"
)

const (
	// briefSession is how long a login lasts on briefListener.
	briefSession = 2 * time.Second
	// clockSkew is how long after its expiry those two listeners still take an unsigned token.
	clockSkew = 10 * time.Minute
)

// testTimeout is reached only by a test that is failing, so it suits the slowest machine.
const testTimeout = time.Minute

var kafka = broker.Shared{Config: broker.Config{Listeners: append(broker.StandardListeners(),
	broker.Listener{
		Name:     tls12Listener,
		Protocol: broker.ProtocolSSL,
		Settings: map[string]string{"ssl.enabled.protocols": "TLSv1.2"},
	},
	broker.Listener{
		Name:     expiredListener,
		Protocol: broker.ProtocolSSL,
		Certificate: &certs.Leaf{
			CommonName: "expired", Hosts: []string{broker.Host}, NotAfter: time.Now().Add(-time.Hour),
		},
	},
	broker.Listener{
		Name:       strictListener,
		Protocol:   broker.ProtocolSASLSSL,
		Mechanisms: []broker.Mechanism{broker.SCRAMSHA512},
		Settings:   map[string]string{"ssl.client.auth": "required"},
	},
	scripted(scriptListener, 0),
	scripted(briefListener, briefSession),
), Settings: map[string]string{"delegation.token.secret.key": "test-only"}}}

func scripted(name string, session time.Duration) broker.Listener {
	const module = `org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required ` +
		`unsecuredLoginStringClaim_sub="broker" unsecuredValidatorAllowableClockSkewMs="%d";`
	return broker.Listener{
		Name:       name,
		Protocol:   broker.ProtocolSASLPlaintext,
		Mechanisms: []broker.Mechanism{broker.Plain, broker.SCRAMSHA256, "OAUTHBEARER"},
		Settings: map[string]string{
			"connections.max.reauth.ms":    fmt.Sprint(session.Milliseconds()),
			"oauthbearer.sasl.jaas.config": fmt.Sprintf(module, clockSkew.Milliseconds()),
		},
	}
}

func TestMain(m *testing.M) { os.Exit(kafka.Run(m)) }

func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	return ctx
}
