package kerberos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator/gssapi"
	"github.com/klink/klink/config"
	"github.com/klink/klink/config/kerberos"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/linkerr"
)

func TestLoginFromCode(t *testing.T) {
	user := newUser(t)
	cache, direct := filepath.Join(t.TempDir(), "cache"), filepath.Join(t.TempDir(), "cache")
	collection := "DIR:" + t.TempDir()
	kinit(t, user, cache)
	kinit(t, user, collection)
	kinit(t, user, direct, "-S", server)
	t.Setenv("KRB5CCNAME", "FILE:"+cache)
	for name, login := range map[string]gssapi.Config{
		"keytab":                user,
		"keytab alone":          {Keytab: user.Keytab},
		"default realm":         {Keytab: user.Keytab, Principal: strings.TrimSuffix(user.Principal, "@"+realm)},
		"no pre-authentication": newUserOf(t, "user", realm, "aes256-cts"),
		"first KDC down": {
			Keytab: user.Keytab, Krb5Conf: krb5Conf(t, "[realms]\n"+realm+" = {\nkdc = "+closedPort(t)+"\n}"),
		},
		"cache":                       {Cache: cache, Principal: user.Principal},
		"default cache":               {},
		"collection":                  {Cache: collection},
		"cache with the ticket alone": {Cache: direct},
		"another realm":               inTrustedRealm(t, "mapped"),
	} {
		t.Run(name, func(t *testing.T) { assert.NoError(t, newClient(t, login).logIn(mainListener)) })
	}
}

func inTrustedRealm(t *testing.T, prefix string) gssapi.Config {
	user := newUserOf(t, prefix, trustedRealm, "aes256-cts")
	user.Krb5Conf = krb5Conf(t, "[domain_realm]\n"+broker.Host+" = "+realm)
	return user
}

func TestLoginFromSettings(t *testing.T) {
	user, cache := newUser(t), filepath.Join(t.TempDir(), "cache")
	kinit(t, user, cache)
	t.Setenv("KRB5CCNAME", cache)
	const jaas = "sasl.kerberos.service.name=kafka\nsasl.jaas.config=" + loginModule
	for name, settings := range map[string]string{
		"java keytab": jaas + fmt.Sprintf("useKeyTab=true storeKey=true keyTab=%q principal=%q;",
			user.Keytab, user.Principal),
		"java cache":        jaas + "useTicketCache=true;",
		"librdkafka keytab": "sasl.kerberos.keytab=" + user.Keytab + "\nsasl.kerberos.principal=" + user.Principal,
		"librdkafka cache":  "sasl.mechanisms=GSSAPI",
	} {
		t.Run(name, func(t *testing.T) {
			cfg, err := config.Load(write(t, "security.protocol=SASL_SSL\n"+settings), kerberos.Option())
			require.NoError(t, err)
			assert.NoError(t, clientOf(t, cfg).logIn(mainListener))
		})
	}
}

func TestEachKeyType(t *testing.T) {
	for service, keyType := range keyTypes {
		t.Run(keyType, func(t *testing.T) {
			user := newUserOf(t, "user", realm, keyType, "+requires_preauth")
			user.Service = service
			if service == "rc4" {
				user.Krb5Conf = krb5Conf(t, "[libdefaults]\npermitted_enctypes = DEFAULT rc4-hmac")
			}
			assert.NoError(t, newClient(t, user).logIn(strings.ToUpper(service)))
		})
	}
}

func TestConcurrentFirstLoginsShareOneTicket(t *testing.T) {
	user := newUser(t)
	client, errs := newClient(t, user), make([]error, 50)
	var logins sync.WaitGroup
	for i := range errs {
		logins.Go(func() { errs[i] = client.logIn(mainListener) })
	}
	logins.Wait()
	require.NoError(t, errors.Join(errs...))
	assert.Equal(t, 1, issued(t, user, granter))
	assert.Equal(t, 1, issued(t, user, server))
}

func TestSessionsOutlastTheirTickets(t *testing.T) {
	user := newUser(t, "-maxlife", "3 seconds")
	client := newClient(t, user)
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	defer cancel()
	before, err := client.broker.Counts(ctx, renewListener)
	require.NoError(t, err)
	conn, err := client.dial(renewListener)
	require.NoError(t, err)
	pace := time.NewTicker(50 * time.Millisecond)
	defer pace.Stop()
	var counts broker.Counts
	for counts.Renewals < 4 || issued(t, user, granter) < 3 {
		<-pace.C
		require.NoError(t, askMetadata(conn))
		counts, err = client.broker.Counts(ctx, renewListener)
		require.NoError(t, err)
		counts = counts.Since(before)
	}
	assert.Equal(t, broker.Counts{Connections: 1, Logins: 1, Renewals: counts.Renewals}, counts)
}

func TestReplacedKeytabIsUsed(t *testing.T) {
	user, replacement := newUser(t), filepath.Join(t.TempDir(), "new.keytab")
	client := newClient(t, user)
	require.NoError(t, admin(realm, "ktadd", "-k", replacement, user.Principal)) // This changes the keys.
	require.ErrorIs(t, client.logIn(mainListener), linkerr.BadCredentials)
	require.NoError(t, os.Rename(replacement, user.Keytab))
	require.NoError(t, client.logIn(mainListener))

	require.NoError(t, admin(realm, "ktadd", "-k", user.Keytab, user.Principal)) // This adds to the old keys.
	require.NoError(t, client.logIn(mainListener))
	assert.Equal(t, 2, issued(t, user, granter))
}

func TestCacheIsReloadedAfterKinit(t *testing.T) {
	user, other, cache := newUser(t), newUser(t), filepath.Join(t.TempDir(), "cache")
	client := newClient(t, gssapi.Config{Cache: cache})
	require.ErrorContains(t, client.logIn(mainListener), "run kinit")

	kinit(t, user, cache, "-l", "1s")
	require.Eventually(t, func() bool {
		err := client.logIn(mainListener)
		return errors.Is(err, linkerr.CredentialsUnavailable) && strings.Contains(err.Error(), "expired at")
	}, testTimeout, 200*time.Millisecond)

	kinit(t, user, cache, "-l", "1h", "-r", "2h")
	require.NoError(t, client.logIn(mainListener))
	before := issued(t, user, server)
	require.NoError(t, kdc.Run("kinit", "-R", "-c", cache))
	require.NoError(t, client.logIn(mainListener))
	assert.Equal(t, before+1, issued(t, user, server), "the renewed ticket is used")

	kinit(t, other, cache)
	require.NoError(t, client.logIn(mainListener))
	assert.Equal(t, 1, issued(t, other, server))
}
