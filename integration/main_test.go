package integration

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/integration/internal/broker"
)

// Listeners beyond the standard four.
const (
	tls12Listener   = "TLS12"
	expiredListener = "EXPIRED"
	// strictListener wants a client certificate, and then a login by SCRAM-SHA-512 alone.
	strictListener = "STRICT"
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
		Name:        expiredListener,
		Protocol:    broker.ProtocolSSL,
		Certificate: &certs.Leaf{CommonName: "expired", Hosts: []string{broker.Host}, NotAfter: time.Now().Add(-time.Hour)},
	},
	broker.Listener{
		Name:       strictListener,
		Protocol:   broker.ProtocolSASLSSL,
		Mechanisms: []broker.Mechanism{broker.SCRAMSHA512},
		Settings:   map[string]string{"ssl.client.auth": "required"},
	},
), Settings: map[string]string{"delegation.token.secret.key": "test-only"}}}

func TestMain(m *testing.M) { os.Exit(kafka.Run(m)) }

func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	return ctx
}
