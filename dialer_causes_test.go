package klink_test

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
)

func closedPort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// selectorsFailure sends one request on a selector, and returns how the link ends.
func selectorsFailure(t *testing.T, config klink.Config, addr string) *linkerr.Error {
	sel, err := klink.NewSelector(config)
	require.NoError(t, err)
	defer sel.Close()
	require.NoError(t, sel.Connect("1", addr))
	require.NoError(t, sel.Send("1", produceHeader))
	for {
		got, err := sel.Poll(t.Context(), time.Minute)
		require.NoError(t, err)
		require.Empty(t, got.Receives)
		if len(got.Disconnected) > 0 {
			return got.Disconnected[0].Err
		}
	}
}

type renamed struct{ authenticator.Mechanism }

func (renamed) Name() string { return "UNKNOWN" }

func TestTheDialerNamesEachMistakeAsTheSelectorDoes(t *testing.T) {
	leaktest.Check(t)
	open, secured := startEcho(t, klinktest.Options{Protocol: klinktest.Plaintext}), startEcho(t, klinktest.Options{})
	cleartext := startEcho(t, klinktest.Options{Protocol: klinktest.SASLPlaintext})
	mutual := startEcho(t, klinktest.Options{Protocol: klinktest.SSL, RequireClientCert: true})
	silent := serveTCP(t, discardAll)
	saying := func(greeting []byte) string {
		return serveTCP(t, func(conn net.Conn) { _, _ = conn.Write(greeting); discardAll(conn) })
	}
	web, alerting := saying([]byte("HTTP/1.1 400 Bad Request\r\n\r\n")), saying(tlstest.Alert(80))
	vast := saying(binary.BigEndian.AppendUint32(nil, saslsession.MaxFrameSize+1))
	stranger := tlstest.NewCA(t, "stranger")
	shown := &stranger.Identity(certs.Leaf{CommonName: "alice"})[0]
	login := scram.SHA512("alice", "wrong")
	hasty := func(c *klink.Config) { c.SetupTimeout = 50 * time.Millisecond }

	for name, test := range map[string]struct {
		addr   string
		like   *klinktest.Server
		change func(*klink.Config)
		want   linkerr.Cause
	}{
		"no listener": {closedPort(t), open, nil, linkerr.Refused},
		"no address": {"broker.test:1", open, func(c *klink.Config) {
			c.Resolve = func(context.Context, string) ([]netip.AddrPort, error) { return nil, nil }
		}, linkerr.DNS},
		"silence in TLS":    {silent, secured, hasty, linkerr.Timeout},
		"silence in SASL":   {silent, cleartext, hasty, linkerr.Timeout},
		"no TLS":            {alerting, open, nil, linkerr.PeerSpeaksTLS},
		"no TLS, with SASL": {alerting, cleartext, nil, linkerr.PeerSpeaksTLS},
		"unwanted TLS":      {open.Addr(), secured, nil, linkerr.PeerNotTLS},
		"no SASL":           {cleartext.Addr(), open, nil, linkerr.PeerRequiresSASL},
		"no SASL, with TLS": {
			secured.Addr(), secured, func(c *klink.Config) { c.SASL = nil }, linkerr.PeerRequiresSASL,
		},
		"unwanted SASL":         {open.Addr(), cleartext, nil, linkerr.PeerWithoutSASL},
		"web server":            {web, open, nil, linkerr.PeerNotKafka},
		"web server, with SASL": {web, cleartext, nil, linkerr.PeerNotKafka},
		"a vast reply":          {vast, cleartext, nil, linkerr.FrameTooLarge},
		"another CA": {
			secured.Addr(), secured, func(c *klink.Config) { c.TLS.RootCAs = stranger.Pool() }, linkerr.UnknownCA,
		},
		"another name": {
			secured.Addr(), secured, func(c *klink.Config) { c.TLS.ServerName = "other.test" }, linkerr.NameMismatch,
		},
		"expired": {secured.Addr(), secured, func(c *klink.Config) {
			c.TLS.Time = func() time.Time { return time.Now().AddDate(50, 0, 0) }
		}, linkerr.CertExpired},
		"no client certificate": {
			mutual.Addr(), mutual, func(c *klink.Config) { c.TLS.Certificates = nil }, linkerr.ClientCertRequired,
		},
		"no client certificate, with SASL": {mutual.Addr(), mutual, func(c *klink.Config) {
			c.TLS.Certificates, c.SASL = nil, login
		}, linkerr.ClientCertRequired},
		"no client certificate, in TLS 1.2": {mutual.Addr(), mutual, func(c *klink.Config) {
			c.TLS.Certificates, c.TLS.MaxVersion = nil, tls.VersionTLS12
		}, linkerr.ClientCertRequired},
		"a stranger's certificate": {mutual.Addr(), mutual, func(c *klink.Config) {
			c.TLS.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
				return shown, nil
			}
		}, linkerr.ClientCertRefused},
		"another mechanism": {
			secured.Addr(), secured, func(c *klink.Config) { c.SASL = renamed{login} }, linkerr.MechanismUnsupported,
		},
		"wrong password": {
			secured.Addr(), secured, func(c *klink.Config) { c.SASL = login }, linkerr.BadCredentials,
		},
		"a panic": {
			secured.Addr(), secured, func(c *klink.Config) { c.SASL = deaf{login, func() { panic("oops") }} },
			linkerr.CredentialsUnavailable,
		},
		"an exposed password": {cleartext.Addr(), open, func(c *klink.Config) {
			c.SASL = plain.New(cleartext.Credentials())
		}, linkerr.Config},
	} {
		t.Run(name, func(t *testing.T) {
			config := test.like.Config()
			if test.change != nil {
				test.change(&config)
			}
			dialer := newWatchedDialer(t, config)
			err := dialer.ask(t, test.addr)
			require.ErrorIs(t, err, test.want)
			got, _ := errors.AsType[*linkerr.Error](err)
			require.Len(t, dialer.failures, 1)
			assert.EqualError(t, dialer.failures[0], got.Error())
			want := selectorsFailure(t, config, test.addr)
			got.Err, want.Err = nil, nil
			assert.Equal(t, want, got)
		})
	}
}
