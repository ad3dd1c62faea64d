package klink_test

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/linkerr"
)

// dialerTo returns a dialer whose every address leads to a TLS server that tells a client its name.
func dialerTo(t *testing.T, server *tls.Config, config klink.Config) *watchedDialer {
	addr := serveTCP(t, func(raw net.Conn) {
		conn := tls.Server(raw, server)
		if conn.Handshake() != nil {
			return
		}
		if shown := conn.ConnectionState().PeerCertificates; len(shown) > 0 {
			_, _ = conn.Write(framed([]byte(shown[0].Subject.CommonName)))
		}
		conn.Close()
	})
	dialer := newWatchedDialer(t, config)
	dialer.Base = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
	return dialer
}

func TestTheNextDialUsesRotatedKeysAndTrust(t *testing.T) {
	eachTLSVersion(t, func(t *testing.T, version uint16) {
		ca := tlstest.NewCA(t, "ca")
		dir := newStoreDir(t, ca, "old")
		_, server := ca.Configs(version)
		server.ClientAuth, server.ClientCAs = tls.RequireAndVerifyClientCert, ca.Pool()
		dialer := dialerTo(t, server, klink.Config{TLS: &tls.Config{}, Stores: dir.open()})
		assertKnownAs := func(name string) {
			conn, err := dialer.Dial("tcp", tlstest.Host+":9093")
			require.NoError(t, err)
			defer conn.Close()
			got, err := io.ReadAll(conn)
			require.NoError(t, err)
			assert.Equal(t, framed([]byte(name)), got)
		}
		assertKnownAs("old")
		dir.issue(ca, "new", "key", "chain")
		assertKnownAs("new")
		dir.write("trust", tlstest.NewCA(t, "another").PEM())
		assert.ErrorIs(t, dialer.ask(t, tlstest.Host+":9093"), linkerr.UnknownCA)
	})
}

func TestTheDialerTakesACommonNameOnlyWhereAskedForAndWithAWarning(t *testing.T) {
	eachTLSVersion(t, func(t *testing.T, version uint16) {
		ca := tlstest.NewCA(t, "ca")
		server := &tls.Config{Certificates: ca.Identity(certs.Leaf{CommonName: tlstest.Host})}
		config := klink.Config{TLS: &tls.Config{RootCAs: ca.Pool(), MaxVersion: version}}
		assert.ErrorIs(t, dialerTo(t, server, config).ask(t, tlstest.Host+":9093"), linkerr.NameMismatch)

		config.NameCheck = certs.CommonNameToo
		conn, err := dialerTo(t, server, config).Dial("tcp", tlstest.Host+":9093")
		require.NoError(t, err)
		defer conn.Close()
		assert.Len(t, peerOf(conn).Warnings, 1)
	})
}
