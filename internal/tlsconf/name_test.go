package tlsconf

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/leaktest"
)

func TestNamesAreWrittenAsJavaWritesThem(t *testing.T) {
	leaktest.Check(t)
	var (
		cn     = asn1.ObjectIdentifier{2, 5, 4, 3}
		serial = asn1.ObjectIdentifier{2, 5, 4, 5}
		o      = asn1.ObjectIdentifier{2, 5, 4, 10}
		ou     = asn1.ObjectIdentifier{2, 5, 4, 11}
		uid    = asn1.ObjectIdentifier{0, 9, 2342, 19200300, 100, 1, 1}
		dc     = asn1.ObjectIdentifier{0, 9, 2342, 19200300, 100, 1, 25}
	)
	step := func(kind asn1.ObjectIdentifier, value string) pkix.RelativeDistinguishedNameSET {
		return pkix.RelativeDistinguishedNameSET{{Type: kind, Value: value}}
	}
	for want, name := range map[string]pkix.RDNSequence{
		`UID=alice,DC=example,DC=com`: {step(dc, "com"), step(dc, "example"), step(uid, "alice")},
		`O=c,CN=a,OU=b`:               {step(ou, "b"), step(cn, "a"), step(o, "c")},
		`CN=a+OU=b,O=c`:               {step(o, "c"), append(step(cn, "a"), step(ou, "b")...)},
		`2.5.4.5=#13023432,CN=zoë`:    {step(cn, "zoë"), step(serial, "42")},
		`CN=a\,OU\=admin\#`:           {step(cn, "a,OU=admin#")},
		`CN=\ \ a b\ `:                {step(cn, "  a b ")}, //nolint:gocritic // The trailing blank is under test.
		`CN=a\00b`:                    {step(cn, "a\x00b")},
		`CN=#020107`:                  {{{Type: cn, Value: 7}}},
	} {
		der, err := asn1.Marshal(name)
		require.NoError(t, err)
		assert.Equal(t, want, distinguishedName(der))
	}
	assert.Empty(t, distinguishedName([]byte("not DER")))
}
