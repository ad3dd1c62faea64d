package ssl_test

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

func mutualRig(t *testing.T, version uint16, names certs.NameCheck, client, server storeDir) *echoRig {
	return newEchoRig(t,
		klink.Config{TLS: &tls.Config{MaxVersion: version}, Stores: client.open(), NameCheck: names},
		klink.ServerConfig{TLS: &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert}, Stores: server.open()})
}

// changingEnd is the end of a link whose files change.
type changingEnd struct {
	*echoRig
	ca       tlstest.CA
	dir      storeDir // reached through a symbolic link
	isServer bool
}

func eachChangingEnd(t *testing.T, test func(t *testing.T, end changingEnd)) {
	for name, isServer := range map[string]bool{"client": false, "server": true} {
		t.Run(name, func(t *testing.T) {
			eachTLSVersion(t, func(t *testing.T, version uint16) {
				end := changingEnd{
					ca: tlstest.NewCA(t, "ca"), dir: storeDir{t, filepath.Join(t.TempDir(), "current")},
					isServer: isServer,
				}
				if old := newStoreDir(t, end.ca, "old"); runtime.GOOS == "windows" {
					end.dir = old
				} else {
					require.NoError(t, os.Symlink(old.path, end.dir.path))
				}
				client, server := end.dir, newStoreDir(t, end.ca, "other")
				if isServer {
					client, server = server, client
				}
				end.echoRig = mutualRig(t, version, certs.AlternativeNames, client, server)
				test(t, end)
			})
		})
	}
}

// views returns what this end knows, and the name that the other end knows it by.
func (e changingEnd) views(link echoed) (own transport.Peer, name string) {
	own, other := link.client, link.server
	if e.isServer {
		own, other = other, own
	}
	return own, other.TLS.PeerCertificates[0].Subject.CommonName
}

func (e changingEnd) assertNowKnownAs(t *testing.T, want string) {
	t.Helper()
	own, name := e.views(e.succeeds())
	assert.Equal(t, want, name)
	assert.False(t, own.TLS.DidResume)
	assert.Empty(t, own.Warnings)
	_, name = e.views(e.resumes())
	assert.Equal(t, want, name)
}

func TestNewLinksUseAPairReplacedInPlaceAndOpenOnesLiveOn(t *testing.T) {
	eachChangingEnd(t, func(t *testing.T, end changingEnd) {
		open := end.resumes()
		end.dir.issue(end.ca, "new", "key", "chain")
		end.assertNowKnownAs(t, "new")
		assert.Nil(t, end.echo(open.id).err)
	})
}

func TestNewLinksReloadAfterASymlinkSwap(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a symbolic link needs a privilege")
	}
	eachChangingEnd(t, func(t *testing.T, end changingEnd) {
		end.resumes()
		require.NoError(t, os.Symlink(newStoreDir(t, end.ca, "new").path, end.dir.path+".next"))
		require.NoError(t, os.Rename(end.dir.path+".next", end.dir.path))
		end.assertNowKnownAs(t, "new")
	})
}

func TestHalfReplacedPairKeepsTheLastGoodOneWithAWarning(t *testing.T) {
	eachChangingEnd(t, func(t *testing.T, end changingEnd) {
		next := end.dir.issue(end.ca, "new", "chain")
		own, name := end.views(end.succeeds())
		assert.Equal(t, "old", name)
		require.Len(t, own.Warnings, 1)
		assert.Contains(t, own.Warnings[0], "no certificate matches the key")
		end.dir.write("key", next)
		end.assertNowKnownAs(t, "new")
	})
}

func TestNoSessionOutlivesAChangeOfTrust(t *testing.T) {
	eachChangingEnd(t, func(t *testing.T, end changingEnd) {
		end.resumes()
		next := tlstest.NewCA(t, "next")
		end.dir.write("trust", slices.Concat(end.ca.PEM(), next.PEM()))
		end.assertNowKnownAs(t, "old")

		end.dir.write("trust", next.PEM())
		cause := linkerr.UnknownCA
		if end.isServer {
			cause = linkerr.ClientCertRefused
		}
		end.dial(tlstest.Host).failsWith(t, cause)
	})
}

func TestRelaxedNameCheckUsesReloadedTrustToo(t *testing.T) {
	eachTLSVersion(t, func(t *testing.T, version uint16) {
		ca := tlstest.NewCA(t, "ca")
		client := newStoreDir(t, ca, "client")
		rig := mutualRig(t, version, certs.AnyName, client, newStoreDir(t, ca, "server"))
		assert.NotEmpty(t, rig.resumes().client.TLS.VerifiedChains)
		client.write("trust", tlstest.NewCA(t, "next").PEM())
		rig.dial(tlstest.Host).failsWith(t, linkerr.UnknownCA)
	})
}

func TestCallersTicketKeysDoNotCarryASessionPastAChange(t *testing.T) {
	eachTLSVersion(t, func(t *testing.T, version uint16) {
		ca, sealer := tlstest.NewCA(t, "ca"), &tls.Config{}
		client, _ := ca.Configs(version)
		dir := newStoreDir(t, ca, "old")
		server := &tls.Config{WrapSession: sealer.EncryptTicket, UnwrapSession: sealer.DecryptTicket}
		server.SetSessionTicketKeys([][32]byte{{1}})
		rig := newEchoRig(t, klink.Config{TLS: client}, klink.ServerConfig{TLS: server, Stores: dir.open()})
		rig.resumes()
		dir.issue(ca, "new", "key", "chain")
		assert.False(t, rig.succeeds().client.TLS.DidResume)
	})
}

func TestStoresReplaceWhatTheTLSConfigHasOrFetches(t *testing.T) {
	eachTLSVersion(t, func(t *testing.T, version uint16) {
		ca, stale := tlstest.NewCA(t, "ca"), tlstest.NewCA(t, "stale")
		client, server := stale.Configs(version)
		held := &server.Certificates[0]
		client.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return held, nil }
		server.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return held, nil }
		server.ClientAuth = tls.RequireAndVerifyClientCert
		choosing := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			return server, nil
		}}
		for _, config := range []*tls.Config{server, choosing} {
			rig := newEchoRig(t,
				klink.Config{TLS: client, Stores: newStoreDir(t, ca, "alice").open()},
				klink.ServerConfig{TLS: config, Stores: newStoreDir(t, ca, "broker").open()})
			assert.Equal(t, "CN=alice", rig.succeeds().server.Principal)
		}
		assert.True(t, stale.Pool().Equal(server.ClientCAs))
	})
}

func TestIdentityInAStoreIsChosenByTheIssuerWanted(t *testing.T) {
	eachTLSVersion(t, func(t *testing.T, version uint16) {
		first, second := tlstest.NewCA(t, "first"), tlstest.NewCA(t, "second")
		client, server := newStoreDir(t, second, "unused"), newStoreDir(t, second, "broker")
		both := slices.Concat(client.issue(first, "one"), client.issue(second, "two"))
		client.write("key", both)
		client.write("chain", both)
		rig := mutualRig(t, version, certs.AlternativeNames, client, server)
		assert.Equal(t, "CN=two", rig.succeeds().server.Principal)

		server.write("trust", tlstest.NewCA(t, "third").PEM())
		assert.Contains(t, rig.dial(tlstest.Host).failsWith(t, linkerr.ClientCertRefused),
			`issuers held ["CN=first", "CN=second"], issuers wanted ["CN=third"]`)
	})
}
