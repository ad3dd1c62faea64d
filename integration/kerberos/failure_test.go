package kerberos

import (
	"io"
	"net"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator/gssapi"
	"github.com/klink/klink/linkerr"
)

// closedPort is held by connected sockets, so that it refuses TCP and UDP and no other program can take it.
func closedPort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	stream, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	addr := net.UDPAddrFromAddrPort(stream.LocalAddr().(*net.TCPAddr).AddrPort())
	datagrams, err := net.DialUDP("udp", addr, addr)
	require.NoError(t, err)
	t.Cleanup(func() { datagrams.Close(); stream.Close(); listener.Close() })
	return addr.String()
}

func TestUsualFailuresNameTheirCause(t *testing.T) {
	after := func(user gssapi.Config, command ...string) gssapi.Config {
		require.NoError(t, admin(realm, append(command, user.Principal)...))
		return user
	}
	good := newUser(t)
	keytab, elsewhere := good.Keytab, filepath.Join(t.TempDir(), "keytab")
	const noDNS = "[libdefaults]\ndns_lookup_kdc = false\n"
	for name, test := range map[string]struct {
		login      gssapi.Config
		cause      linkerr.Cause
		text, hint string
	}{
		"old keytab": {
			after(newUser(t), "ktadd", "-k", elsewhere), linkerr.BadCredentials,
			"not the one that the KDC has", "export the keytab again",
		},
		"old keytab without pre-authentication": {
			after(newUserOf(t, "user", realm, "aes256-cts"), "ktadd", "-k", elsewhere),
			linkerr.BadCredentials, "not the one that the KDC has", "export the keytab again",
		},
		"unknown user": {
			after(newUser(t), "delprinc"), linkerr.BadCredentials, "the KDC does not know user", "check the principal",
		},
		"locked user": {newUser(t, "-allow_tix"), linkerr.BadCredentials, "is locked or has expired", "unlocked"},
		"expired user": {
			newUser(t, "-expire", "2001-01-01"), linkerr.BadCredentials, "is locked or has expired", "renewed",
		},
		"RC4 keytab": {
			newUserOf(t, "user", realm, "rc4-hmac"), linkerr.BadCredentials, "are rc4-hmac", "permitted_enctypes",
		},
		"RC4 service": {
			gssapi.Config{Keytab: keytab, Service: "rc4"}, linkerr.BadCredentials, "no key type", "rc4-hmac",
		},
		"unknown service": {
			gssapi.Config{Keytab: keytab, Service: "kafak"}, linkerr.BadCredentials,
			"kafak/localhost@" + realm, "sasl.kerberos.service.name",
		},
		"another service": {
			gssapi.Config{Keytab: keytab, Service: "aes128"}, linkerr.BadCredentials, "GSSAPI",
			"the broker runs as aes128/",
		},
		"realm without trust": {
			gssapi.Config{Keytab: keytab, Krb5Conf: krb5Conf(t, "[domain_realm]\nlocalhost = "+trustedRealm)},
			linkerr.BadCredentials, "krbtgt/" + trustedRealm, "[domain_realm]",
		},
		"no KDC named": {
			gssapi.Config{Keytab: keytab, Krb5Conf: write(t, noDNS)}, linkerr.CredentialsUnavailable,
			"names no KDC", "[realms]",
		},
		"KDC down": {
			gssapi.Config{
				Keytab: keytab, Krb5Conf: write(t, noDNS+"[realms]\n"+realm+" = {\nkdc = "+closedPort(t)+"\n}"),
			},
			linkerr.CredentialsUnavailable, "no KDC of the realm " + realm + " answered", "is running",
		},
	} {
		t.Run(name, func(t *testing.T) {
			err := newClient(t, test.login).logIn(mainListener)
			require.ErrorIs(t, err, test.cause)
			failure := linkerr.From(err, "")
			assert.ErrorContains(t, failure.Err, test.text)
			assert.Contains(t, failure.Hint, test.hint)
			assert.Equal(t, test.cause == linkerr.CredentialsUnavailable, failure.Retriable)
		})
	}
}

// No error can explain this close, so the manual describes it.
func TestBrokerDropsAUserWithoutARuleAfterTheLogin(t *testing.T) {
	conn, err := newClient(t, inTrustedRealm(t, "stranger")).dial(mainListener)
	require.NoError(t, err)
	assert.ErrorIs(t, askMetadata(conn), io.EOF)
}
