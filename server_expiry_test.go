package klink_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

// clientChain returns an identity and its root. The certificate with the name first ends at end, and the others later.
func clientChain(t *testing.T, first string, end time.Time) (identity tls.Certificate, roots *x509.CertPool) {
	var issuer *x509.Certificate
	roots = x509.NewCertPool()
	for _, name := range []string{"root", "intermediate", "leaf"} {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		require.NoError(t, err)
		template := &x509.Certificate{
			Subject: pkix.Name{CommonName: name}, NotAfter: end.Add(time.Hour), IsCA: name != "leaf",
			BasicConstraintsValid: true,
		}
		if name == first {
			template.NotAfter = end
		}
		if name == "root" {
			issuer, identity.PrivateKey = template, key
		}
		der, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), identity.PrivateKey)
		require.NoError(t, err)
		issuer, err = x509.ParseCertificate(der)
		require.NoError(t, err)
		if identity.PrivateKey = key; name == "root" {
			roots.AddCert(issuer)
		} else {
			identity.Certificate = append([][]byte{der}, identity.Certificate...)
		}
	}
	return identity, roots
}

// expiringSoon returns settings whose server has a clock that stands still, shortly before a certificate ends.
// Each handshake therefore succeeds however slow the machine is, and leaves its link the time in left.
func expiringSoon(t *testing.T, version uint16, first string, left *atomic.Int64) (client, server *tls.Config) {
	end := time.Now().Add(time.Hour).Truncate(time.Second)
	client, server = tlstest.NewCA(t, "CA").Configs(version)
	identity, roots := clientChain(t, first, end)
	client.Certificates = []tls.Certificate{identity}
	server.ClientCAs, server.ClientAuth = roots, tls.RequireAndVerifyClientCert
	server.Time = func() time.Time { return end.Add(-time.Duration(left.Load())) }
	return client, server
}

func (r *echoRig) awaitEnd(id string) (end selector.Disconnect, frames []string) {
	r.pollUntil(func(got selector.Results) bool {
		for _, received := range got.Receives {
			frames = append(frames, string(received.Payload))
		}
		for _, end = range got.Disconnected {
			if end.ID == id {
				return true
			}
		}
		return false
	})
	return end, frames
}

func TestALinkEndsWhenAnyCertificateOfItsClientExpires(t *testing.T) {
	eachTLSVersion(t, func(t *testing.T, version uint16) {
		for _, first := range []string{"root", "intermediate", "leaf"} {
			for _, resumed := range []bool{false, true} {
				var left atomic.Int64
				client, server := expiringSoon(t, version, first, &left)
				rig, id := newEchoRig(t, klink.Config{TLS: client}, klink.ServerConfig{TLS: server}), "server/1"
				if resumed {
					left.Store(int64(time.Minute))
					rig.succeeds()
					id = "server/2"
				}
				left.Store(int64(20 * time.Millisecond))
				rig.connect("silent")
				end, _ := rig.awaitEnd(id)
				assert.ErrorIs(t, end.Err, linkerr.CertExpired)
				assert.ErrorContains(t, end.Err, "CN="+first)
				assert.Equal(t, resumed, end.Info.Peer.TLS.DidResume)
			}
		}
	})
}

func TestAnUnverifiedCertificateEndsItsLinkOnlyIfItWasInDate(t *testing.T) {
	var left atomic.Int64
	client, server := expiringSoon(t, tls.VersionTLS13, "leaf", &left)
	server.ClientAuth = tls.RequireAnyClientCert
	rig := newEchoRig(t, klink.Config{TLS: client}, klink.ServerConfig{TLS: server})
	left.Store(int64(-time.Minute))
	rig.succeeds()
	left.Store(int64(20 * time.Millisecond))
	rig.connect("silent")
	end, _ := rig.awaitEnd("server/2")
	assert.ErrorIs(t, end.Err, linkerr.CertExpired)
}

func TestAnExpiredCertificateLosesNoEarlierFrame(t *testing.T) {
	var left atomic.Int64
	left.Store(int64(2 * time.Second))
	client, server := expiringSoon(t, tls.VersionTLS13, "leaf", &left)
	rig := newEchoRig(t,
		klink.Config{TLS: client, SASL: plainClient, Options: selector.Options{MaxQueuedSends: 100}},
		klink.ServerConfig{TLS: server, SASL: plainServer, SessionLifetime: time.Hour})
	id := rig.succeeds().id
	// A muted link leaves the frames in the kernel until its certificate has expired.
	require.NoError(t, rig.sel.Mute("server/1"))
	var sent []string
	for i := range 100 {
		sent = append(sent, "frame "+strconv.Itoa(i))
		require.NoError(t, rig.sel.Send(id, []byte(sent[i])))
	}
	end, _ := rig.awaitEnd(id)
	assert.True(t, end.Err.Retriable, "the client may have a new certificate by now")
	info, _ := rig.sel.Info("server/1")
	assert.Equal(t, channel.Closed, info.State)

	require.NoError(t, rig.sel.Unmute("server/1"))
	end, received := rig.awaitEnd("server/1")
	assert.ErrorIs(t, end.Err, linkerr.CertExpired)
	assert.Equal(t, sent, received)
}

func TestSessionLifetimeNeedsSASL(t *testing.T) {
	_, err := klink.NewServerSelector(klink.ServerConfig{TLS: someTLS, SessionLifetime: time.Hour})
	assertBadConfig(t, err, "SessionLifetime needs SASL")
}

func TestADelegationTokenDoesNotLogInAsAUser(t *testing.T) {
	server := serving(scram.Server(scram.HashSHA256,
		scram.Users(scram.HashSHA256, map[string]string{"alice": "c2VjcmV0"})))
	rig := newEchoRig(t, klink.Config{SASL: scram.DelegationToken(scram.HashSHA256, "alice", "c2VjcmV0")}, server)
	assert.Contains(t, rig.dial(tlstest.Host).failsWith(t, linkerr.BadCredentials), "takes no delegation tokens")
}
