package krb5conf

import (
	"slices"
	"strings"
	"testing"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/stretchr/testify/require"
)

// FuzzLoad checks that CRLF, blanks and empty lines change nothing, that the first value counts, and that no
// setting brings in a key type that klink lacks.
func FuzzLoad(f *testing.F) {
	f.Add(usual, "kafka.a.test")
	f.Add("[libdefaults]\npermitted_enctypes = DEFAULT +rc4, -aes128-cts des3\n"+
		"default_realm* = \"A\\tB\"\n[realms]\nA = {\n}\n}", ".")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text, host string) {
		if strings.Contains(text, "include") {
			t.Skip("the text names a file")
		}
		text = "\n" + text
		c, err := Load(write(t, dir, "krb5.conf", text))
		untidy, untidyErr := Load(write(t, dir, "krb5.conf", "\ufeff"+strings.ReplaceAll(text, "\n", " \r\n\r\n\t")))
		require.Equal(t, err == nil, untidyErr == nil)
		if err != nil {
			require.Regexp(t, `krb5\.conf(, line \d+: | is not UTF-8)`, err.Error())
			return
		}
		require.Equal(t, c.values, untidy.values)

		later, err := Load(write(t, dir, "krb5.conf", text+"\n[libdefaults]\ndefault_realm = LATER"))
		if err == nil && c.DefaultRealm() != "" {
			require.Equal(t, c.DefaultRealm(), later.DefaultRealm())
		}
		for _, id := range slices.Concat(c.LoginKeyTypes(), c.SessionKeyTypes()) {
			require.True(t, slices.Contains(AES, id) || id == etypeID.RC4_HMAC)
		}
		c.Resolver = dns{}
		addrs, err := c.KDCs(t.Context(), c.RealmOf(host))
		require.NotEqual(t, len(addrs) == 0, err == nil)
	})
}
