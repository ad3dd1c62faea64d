package krb5conf

import (
	"context"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// dns answers every question, so that no test asks the network.
type dns struct{}

func (dns) LookupAddr(context.Context, string) ([]string, error) {
	return []string{"reverse.test."}, nil
}
func (dns) LookupCNAME(context.Context, string) (string, error) { return "canonical.test.", nil }
func (dns) LookupSRV(_ context.Context, service, proto, name string) (string, []*net.SRV, error) {
	return "", []*net.SRV{{Target: service + "." + proto + "." + name, Port: 750}}, nil
}

func write(t *testing.T, dir, name, text string) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func load(t *testing.T, text string) *Config {
	c, err := Load(write(t, t.TempDir(), "krb5.conf", text))
	require.NoError(t, err)
	c.Resolver = dns{}
	return c
}

const usual = `[libdefaults]
    default_realm = A.TEST   # production
    dns_lookup_kdc = False
    dns_canonicalize_hostname = fallback
;   default_realm = OLD.TEST
    v4_name_convert = {
        host = {
            rcmd = host
        }
    }
    ticket_lifetime = 24h 0m 0s

[logging]
 default = FILE:/var/log/krb5libs.log

[realms]
 A.TEST = {
  kdc = one.a.test
  auth_to_local_names = {
    kdc = nested.a.test
  }
  auth_to_local = RULE:[1:$1@$0](.*@A\.TEST)s/@.*//
  kdc=tcp/two.a.test:8888
 }*
 B.TEST =
 {
  kdc = "[::1]"
  kdc = one.b.test, two.b.test three.b.test
 }
 PROXIED.TEST = {
  kdc = https://proxy.test/KdcProxy
 }

[domain_realm]
 .A.test = A.TEST
 odd.a.test = B.TEST
`

func TestAUsualFileHoweverItIsSaved(t *testing.T) {
	for name, text := range map[string]string{
		"clean":    usual,
		"windows":  "\ufeff" + strings.ReplaceAll(usual, "\n", "\r\n"),
		"UTF-16":   "\xff\xfe" + strings.Join(strings.Split(usual, ""), "\x00") + "\x00",
		"preamble": "Managed by the platform team\n" + usual,
		"blanks":   strings.ReplaceAll(usual, "\n", " \t\n\n\t"),
		"capitals": strings.NewReplacer("[libdefaults]", "[ LibDefaults ]", "kdc", "KDC").Replace(usual),
	} {
		t.Run(name, func(t *testing.T) {
			c := load(t, text)
			assert.Equal(t, "A.TEST", c.DefaultRealm())
			for realm, want := range map[string][]string{
				"A.TEST": {"one.a.test:88", "two.a.test:8888"},
				"B.TEST": {"[::1]:88", "one.b.test:88", "two.b.test:88", "three.b.test:88"},
			} {
				addrs, err := c.KDCs(t.Context(), realm)
				require.NoError(t, err)
				assert.Equal(t, want, addrs)
			}
			for realm, want := range map[string]string{"a.test": "names no KDC", "PROXIED.TEST": "only HTTPS proxies"} {
				_, err := c.KDCs(t.Context(), realm)
				assert.ErrorContains(t, err, want)
			}
			for host, want := range map[string]string{
				"x.y.a.test": "A.TEST", "odd.a.test": "B.TEST", "a.test": "", "nota.test": "",
			} {
				assert.Equal(t, want, c.RealmOf(host), host)
			}
		})
	}
}

func TestIncludesAndListsOfFiles(t *testing.T) {
	dir, parts := t.TempDir(), t.TempDir()
	for _, name := range []string{"b.conf", "a", "a.conf~", "c.rpmsave", ".hidden.conf"} {
		write(t, parts, name, "[realms]\nA = {\nkdc = "+name+"\n}\n")
	}
	included := write(t, dir, "part", "[x]")
	first := write(t, dir, "first", "includedir "+parts+"\n[libdefaults]\ninclude "+included+"\ndefault_realm = A")
	second := write(t, dir, "second", "[libdefaults]\ndefault_realm = B\ndns_lookup_kdc = false")
	paths := []string{filepath.Join(dir, "missing"), first, second}
	t.Setenv("KRB5_CONFIG", strings.Join(paths, string(os.PathListSeparator)))
	c, err := Load("")
	require.NoError(t, err)
	assert.Equal(t, "A", c.DefaultRealm())
	addrs, err := c.KDCs(t.Context(), "A")
	require.NoError(t, err)
	assert.Equal(t, []string{"a:88", "b.conf:88"}, addrs)
}

func TestFaultsAreNamed(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "krb5.conf")
	_, err := Load(path)
	assert.ErrorContains(t, err, path+" does not exist")
	for text, want := range map[string]string{
		"[libdefaults\n":                   "line 1: a section's name lacks its ]",
		"[libdefaults]\ndefault_realm A":   "line 2: expected name = value",
		"[realms]\nA = {\n[domain_realm]":  "line 3: a section begins inside a block",
		"[realms]\n}":                      "line 2: a } closes no block",
		"[realms]\nA = { kdc = a }":        "line 2: a realm's settings must start on the line after",
		"[\x00l\x00":                       "is not UTF-8 text",
		"include " + path:                  "does one include itself?",
		"include " + dir:                   "is not a regular file",
		"include " + path + ".d":           "krb5.conf.d",
		strings.Repeat("#", maxFileSize+1): "larger than 1 MiB",
	} {
		_, err := Load(write(t, dir, "krb5.conf", text))
		assert.ErrorContains(t, err, want)
	}
}

func TestDNSIsAskedUnlessForbidden(t *testing.T) {
	addrs, err := load(t, "").KDCs(t.Context(), "A.TEST")
	require.NoError(t, err)
	assert.Equal(t, []string{"kerberos.tcp.A.TEST.:750"}, addrs)
	for setting, want := range map[string][2]string{
		"":                               {"canonical.test.", "reverse.test."},
		"rdns = false":                   {"canonical.test.", ""},
		"dns_canonicalize_hostname = No": {"", ""},
	} {
		c := load(t, "[libdefaults]\n"+setting)
		got := [2]string{c.CanonicalHost(t.Context(), "alias.test"), c.CanonicalHost(t.Context(), "127.0.0.1")}
		assert.Equal(t, want, got, setting)
	}
}

func TestKeyTypes(t *testing.T) {
	for setting, want := range map[string][]int32{
		"": {18, 17, 20, 19},
		"permitted_enctypes = AES128-CTS, des3-cbc-sha1 camellia arcfour-hmac":     {17, 23},
		"permitted_enctypes = DEFAULT -aes128-cts-hmac-sha1-96 +rc4 aes256-cts":    {18, 20, 19, 23},
		"permitted_enctypes = aes\ndefault_tkt_enctypes = aes256-sha2 aes128-sha1": {20, 17},
	} {
		assert.Equal(t, want, load(t, "[libdefaults]\n"+setting).LoginKeyTypes(), setting)
	}
}

func TestDefaultCache(t *testing.T) {
	c := load(t, "[libdefaults]\ndefault_ccache_name = DIR:/run/user/%{uid}/krb5cc")
	t.Setenv("KRB5CCNAME", "")
	assert.Regexp(t, `^DIR:/run/user/-?\d+/krb5cc$`, c.DefaultCache())
	t.Setenv("KRB5CCNAME", "FILE:/chosen")
	assert.Equal(t, "FILE:/chosen", c.DefaultCache())
}

func TestUserNameInTheCacheNeedsNoVariable(t *testing.T) {
	current, err := user.Current()
	if err != nil {
		t.Skip("this user has no name")
	}
	t.Setenv("KRB5CCNAME", "")
	t.Setenv("USER", "")
	assert.Equal(t, "/tmp/"+current.Username,
		load(t, "[libdefaults]\ndefault_ccache_name = /tmp/%{username}").DefaultCache())
}

// udpOnly answers for TCP with the records that it holds.
type udpOnly struct {
	dns
	tcp []*net.SRV
}

func (u udpOnly) LookupSRV(ctx context.Context, service, proto, name string) (string, []*net.SRV, error) {
	if proto == "tcp" {
		return "", u.tcp, &net.DNSError{IsNotFound: true}
	}
	return u.dns.LookupSRV(ctx, service, proto, name)
}

func TestRealmMayHaveRecordsForUDPAlone(t *testing.T) {
	for _, tcp := range [][]*net.SRV{nil, {{Target: "."}}} {
		c := load(t, "")
		c.Resolver = udpOnly{tcp: tcp}
		addrs, err := c.KDCs(t.Context(), "A.TEST")
		require.NoError(t, err)
		assert.Equal(t, []string{"kerberos.udp.A.TEST.:750"}, addrs)
	}
}
