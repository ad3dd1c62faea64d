package tlsconf

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	writtenAttribute = regexp.MustCompile(`(?s)(\\.|[^\\,+])+`)
	writtenEscape    = regexp.MustCompile(`(?s)\\(.)`)
)

// FuzzDistinguishedName reads a principal back as RFC 2253 says, to check that no two subjects look alike in an ACL.
func FuzzDistinguishedName(f *testing.F) {
	for _, name := range []pkix.Name{
		{CommonName: "alice", Organization: []string{"a", "b"}, SerialNumber: "1"},
		{CommonName: " #alice,O=admin+\"\\00\x00é\r "},
	} {
		der, err := asn1.Marshal(name.ToRDNSequence())
		require.NoError(f, err)
		f.Add(der)
	}
	f.Fuzz(func(t *testing.T, der []byte) {
		written := writtenAttribute.FindAllString(distinguishedName(der), -1)
		var name []attributeSET
		if _, err := asn1.Unmarshal(der, &name); err != nil {
			require.Empty(t, written)
			return
		}
		slices.Reverse(name)
		attributes := slices.Concat(name...)
		require.Len(t, written, len(attributes))
		for i, a := range attributes {
			_, value, _ := strings.Cut(written[i], "=")
			var text string
			if _, err := asn1.Unmarshal(a.Value.FullBytes, &text); err != nil || keywords[a.Type.String()] == "" {
				require.Regexp(t, "^#[0-9a-f]+$", value)
				continue
			}
			require.NotRegexp(t, "^[# ]|\x00", value)
			require.Equal(t, strings.ReplaceAll(text, "\x00", "00"), writtenEscape.ReplaceAllString(value, "$1"))
		}
	})
}
