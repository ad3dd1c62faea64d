package gssapi

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/gssapi/internal/kdc"
	"github.com/klink/klink/authenticator/gssapi/internal/krb5conf"
	"github.com/klink/klink/authenticator/gssapi/internal/krbtest"
	"github.com/klink/klink/authenticator/gssapi/internal/store"
	"github.com/klink/klink/linkerr"
)

const granter = "krbtgt/" + krbtest.Realm

func huge(t *testing.T) string {
	path := krbtest.Write(t, nil)
	require.NoError(t, os.Truncate(path, store.MaxSize+1))
	return path
}

func TestBadSettingsAreRefusedAtOnce(t *testing.T) {
	t.Setenv("KRB5_CONFIG", krbtest.Krb5Conf(t, ""))
	content := krbtest.Keytab("alice@A.TEST")
	keytab, missing := krbtest.Write(t, content), filepath.Join(t.TempDir(), "missing")
	for want, config := range map[string]Config{
		missing:                   {Keytab: missing},
		"has no keys":             {Keytab: krbtest.Write(t, nil)},
		"is cut short":            {Keytab: krbtest.Write(t, content[:len(content)-9])},
		"left in base64":          {Keytab: krbtest.Write(t, base64.StdEncoding.AppendEncode(nil, content))},
		"larger than 16 MiB":      {Keytab: huge(t)},
		"not a regular file":      {Keytab: t.TempDir()},
		"where its path belongs":  {Keytab: string(content)},
		"no key for bob@A.TEST":   {Keytab: keytab, Principal: "bob"},
		"both a keytab and":       {Keytab: keytab, Cache: missing},
		"a whole principal":       {Keytab: keytab, Service: "kafka/host@A.TEST"},
		"does not exist":          {Keytab: keytab, Krb5Conf: missing},
		"reads only FILE and DIR": {Cache: "KCM:"},
	} {
		_, err := New(config)
		require.ErrorIs(t, err, linkerr.Config, want)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestBadCacheFailsTheLoginUntilItIsFixed(t *testing.T) {
	t.Setenv("KRB5_CONFIG", krbtest.Krb5Conf(t, ""))
	cache := func(server string, life time.Duration) string {
		return krbtest.Write(t, krbtest.Cache(krbtest.Ticket(t, server, life)))
	}
	for want, config := range map[string]Config{
		"missing":                     {Cache: filepath.Join(t.TempDir(), "missing")},
		"is empty":                    {Cache: krbtest.Write(t, nil)},
		"is cut short":                {Cache: krbtest.Write(t, []byte{5, 4, 0xff, 0xff})},
		"is not a ticket cache":       {Cache: krbtest.Write(t, krbtest.Keytab("alice@A"))},
		"larger than 16 MiB":          {Cache: huge(t)},
		"expired at":                  {Cache: cache(granter, -time.Minute)},
		"no ticket-granting ticket":   {Cache: cache("kafka/a", -time.Minute)},
		"to alice@A.TEST, not to bob": {Cache: cache("kafka/a", time.Hour), Principal: "bob"},
	} {
		mechanism, err := New(config)
		require.NoError(t, err)
		_, err = mechanism.Start(t.Context(), authenticator.Link{Host: "a"})
		require.ErrorIs(t, err, linkerr.CredentialsUnavailable, want)
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "run kinit")
		if config.Principal == "" {
			require.NoError(t, os.Rename(cache("kafka/a", time.Hour), config.Cache))
			_, err = mechanism.Start(t.Context(), authenticator.Link{Host: "a"})
			assert.NoError(t, err)
		}
	}
}

func TestPrintingShowsNoKey(t *testing.T) {
	cache := krbtest.Write(t, krbtest.Cache(krbtest.Ticket(t, "kafka/a", time.Hour)))
	mechanism, err := New(Config{Cache: cache, Krb5Conf: krbtest.Krb5Conf(t, "")})
	require.NoError(t, err)
	exchange, err := mechanism.Start(t.Context(), authenticator.Link{Host: "a"})
	require.NoError(t, err)
	assert.Regexp(t, `^\{service:kafka read:0x\w+ start:0x\w+\} 0x\w+$`, fmt.Sprintf("%+v %+v", mechanism, exchange))
}

// alias is a resolver that gives every host the canonical name "real".
type alias struct{ krb5conf.Resolver }

func (alias) LookupCNAME(context.Context, string) (string, error) { return "Real.", nil }

func TestDNSNamesTheBrokerOnlyIfTheKDCLacksTheNameDialled(t *testing.T) {
	granting := krbtest.Ticket(t, granter, time.Hour)
	tickets := []store.Ticket{granting, krbtest.Ticket(t, "kafka/real", time.Hour)}
	from := credentials{owner: granting.Client, cache: store.Cache{Tickets: tickets}}
	fetch := func(code int32) (store.Ticket, error) {
		realms, err := krb5conf.Load(krbtest.Krb5Conf(t, krbtest.KDC(t, krbtest.Refusing(t, code))))
		require.NoError(t, err)
		realms.Resolver = alias{}
		return newFetcher("kafka", realms).fetch(t.Context(), from, "alias")
	}
	ticket, err := fetch(errorcode.KDC_ERR_S_PRINCIPAL_UNKNOWN)
	require.NoError(t, err)
	assert.Equal(t, "kafka/real@A.TEST", ticket.Server.String())
	_, err = fetch(errorcode.KDC_ERR_POLICY)
	require.Error(t, err)
	assert.NotErrorIs(t, err, kdc.ErrUnknownServer)
}
