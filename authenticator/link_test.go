package authenticator_test

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/linkerr"
)

func TestALinkWithoutTLSHasNothingToBindTo(t *testing.T) {
	link := authenticator.LinkFrom(t.Context())
	assert.Nil(t, link.VerifiedCertificate())
	_, err := link.ChannelBinding()
	assert.ErrorIs(t, err, linkerr.Config)
}

func TestAnUnverifiedCertificateIsWithheld(t *testing.T) {
	link := authenticator.Link{TLS: &tls.ConnectionState{PeerCertificates: []*x509.Certificate{{}}}}
	assert.Nil(t, link.VerifiedCertificate())
}

// With TLS renegotiation enabled, crypto/tls refuses to export keys, as it does without an extended master secret.
func TestAConnectionThatCannotExportHasNoBinding(t *testing.T) {
	clientTLS, serverTLS := tlstest.NewCA(t, "CA").Configs(tls.VersionTLS12)
	clientTLS.ServerName, clientTLS.Renegotiation = tlstest.Host, tls.RenegotiateOnceAsClient
	near, far := net.Pipe()
	defer near.Close()
	served := make(chan error, 1)
	go func() { served <- tls.Server(far, serverTLS).Handshake() }()
	client := tls.Client(near, clientTLS)
	require.NoError(t, client.Handshake())
	require.NoError(t, <-served)

	_, err := authenticator.Link{TLS: new(client.ConnectionState())}.ChannelBinding()
	assert.ErrorIs(t, err, linkerr.Config)
}
