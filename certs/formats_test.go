package certs_test

import (
	"bytes"
	"encoding/asn1"
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/certs"
)

func inline(content []byte, password string) certs.Source {
	return certs.Source{Content: content, Password: password}
}

func TestPKCS12FromWindowsNeedsNoPassword(t *testing.T) {
	assert.Equal(t, ecChain, chainsOf(t, load(t, certs.Config{KeyStore: withKeytool(t).source("windows.p12", "")})))
}

func TestBinaryStoreMayHaveBytesAfterIt(t *testing.T) {
	files := withKeytool(t)
	for _, name := range []string{"modern.p12", "trust.jks", "keys.jceks", "pkcs7.der", "crt.der"} {
		want := load(t, certs.Config{TrustStore: files.source(name, storePassword)}).Roots
		for _, tail := range []string{"\n", "\r\n", "\x00\x00\x00"} {
			store := inline(slices.Concat(files[name], []byte(tail)), storePassword)
			material := load(t, certs.Config{TrustStore: store})
			assert.True(t, want.Equal(material.Roots), name)
		}
	}
}

// toBER gives each constructed value an indefinite length, and splits each long string in two. With inside set, it
// does the same within a string that holds the safes or the bags, which a MAC would notice.
func toBER(t *testing.T, der []byte, inside bool) (out []byte) {
	for len(der) > 0 {
		var value asn1.RawValue
		var err error
		der, err = asn1.Unmarshal(der, &value)
		require.NoError(t, err)
		tag, content := value.FullBytes[0], value.Bytes
		switch {
		case value.IsCompound:
			content = toBER(t, content, inside)
		case (tag == asn1.TagOctetString || tag == 0x80) && len(content) > 100:
			if _, err := asn1.Unmarshal(content, new([]struct{ Type asn1.ObjectIdentifier })); err == nil && inside {
				content = toBER(t, content, inside)
			}
			first, _ := asn1.Marshal(content[:50])
			second, _ := asn1.Marshal(content[50:])
			content = slices.Concat(first, second)
		default:
			out = append(out, value.FullBytes...)
			continue
		}
		out = slices.Concat(out, []byte{tag | 0x20, 0x80}, content, []byte{0, 0})
	}
	return out
}

func TestPKCS12MayBeInBER(t *testing.T) {
	files := withOpenSSL(t)
	for name, inside := range map[string]bool{
		"modern.p12": false, "legacy.p12": false, "empty.p12": true, "empty-legacy.p12": true,
	} {
		password := map[bool]string{false: storePassword}[inside]
		material := load(t, certs.Config{KeyStore: inline(toBER(t, files[name], inside), password)})
		assert.Equal(t, ecChain, chainsOf(t, material), name)
	}
	altered := bytes.Replace(toBER(t, files["bare.p12"], false), []byte("\x0c\x04root"), []byte("\x0c\x04boot"), 1)
	assert.Contains(t, refusal(t, certs.Config{KeyStore: inline(altered, storePassword)}, "KeyStore"),
		"the password is wrong")
}

func TestJCEKSLoadsWithoutItsSecretKeys(t *testing.T) {
	files := withKeytool(t)
	store := files.source("keys.jceks", storePassword)
	material := load(t, certs.Config{KeyStore: store, KeyPassword: keyPassword, TrustStore: store})
	assert.Equal(t, [][]string{{"ec", "middle", "root"}}, chainsOf(t, material))
	assert.True(t, files.pool(t, "root.crt", "ec.crt").Equal(material.Roots))
	assert.Contains(t, material.Warnings[0], `entry "secret" is left out`)
}

func TestPKCS7BundleGivesItsCertificates(t *testing.T) {
	files := withOpenSSL(t)
	relabelled := bytes.ReplaceAll(files["pkcs7.pem"], []byte("PKCS7"), []byte("CERTIFICATE"))
	for _, bundle := range [][]byte{
		files["pkcs7.pem"], files["pkcs7.der"], files["streamed.cms"], toBER(t, files["pkcs7.der"], false), relabelled,
	} {
		material := load(t, certs.Config{TrustStore: inline(bundle, "")})
		assert.True(t, files.pool(t, "root.crt", "middle.crt").Equal(material.Roots))
	}
	assert.Equal(t, ecChain,
		chainsOf(t, load(t, certs.Config{KeyStore: files.source("ec.key", ""), Chain: files.source("chain.p7b", "")})))
	assert.Contains(t, refusal(t, certs.Config{TrustStore: inline(files["pkcs7.der"][:100], "")}, "TrustStore"),
		"PKCS#7: damaged")
}

func TestTrustedCertificateIsTrustedOnlyForWhatItsRulesAllow(t *testing.T) {
	files := withOpenSSL(t)
	root := files.pool(t, "root.crt")
	for name, want := range map[string]struct{ servers, clients bool }{
		"no-rules.pem": {true, true}, "alias.pem": {true, true}, "any.pem": {true, true},
		"servers.pem": {true, false}, "not-servers.pem": {false, true},
	} {
		material := load(t, certs.Config{TrustStore: files.source(name, "")})
		assert.Equal(t, want.servers, root.Equal(material.Roots), name)
		assert.Equal(t, want.clients, root.Equal(material.ClientRoots), name)
		assert.NotNil(t, material.Roots, "nil would trust the system's CAs")
	}
	copied := load(t, certs.Config{
		TrustStore: files.source("root.crt", ""), ExtraTrust: inline(files["not-servers.pem"], ""),
	})
	assert.False(t, root.Equal(copied.Roots), "a plain copy must not undo a rejection")
	require.Len(t, copied.Warnings, 1)
	assert.Contains(t, copied.Warnings[0], "(inline)")
	for _, name := range []string{"email.pem", "rejected.pem"} {
		assert.Contains(t, refusal(t, certs.Config{TrustStore: files.source(name, "")}, "TrustStore"),
			"rules of trust exclude serverAuth")
	}
}

func TestKeyThatGoCannotUseIsNamedByType(t *testing.T) {
	files := withOpenSSL(t)
	for _, name := range []string{
		"DSA.key", "DSA.traditional", "RSA-PSS.key", "Ed448.key", "Ed448.p12",
		"X25519.key", "secp256k1.key", "secp256k1.der",
		"brainpoolP256r1.key", "explicit.key",
	} {
		keyType, _, _ := strings.Cut(name, ".")
		assert.Regexp(t, "its type is .*"+keyType+".*, which Go's TLS cannot use",
			refusal(t, certs.Config{KeyStore: files.source(name, storePassword)}, "KeyStore"))
	}
}

func TestDamagedStoreSaysWhatHappenedToIt(t *testing.T) {
	files := withKeytool(t)
	says := func(content, want string) {
		t.Helper()
		assert.Contains(t, refusal(t, certs.Config{TrustStore: inline([]byte(content), storePassword)}, "TrustStore"),
			want)
	}
	encode := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) + "\n" }
	says(encode(string(files["root.crt"])), "still in base64")
	for _, name := range []string{"modern.p12", "keys.jks", "keys.jceks", "pkcs7.der", "crt.der"} {
		store := string(files[name])
		says(encode(store), "still in base64")
		says(encode(encode(store)), "still in base64")
		says(strings.ReplaceAll(store, "\n", "\r\n"), "turned into CRLF")
		says(string([]rune(store)), "saved as text")
		says(strings.ToValidUTF8(store, "?"), "saved as text")
		var latin1 []rune
		for _, b := range files[name] {
			latin1 = append(latin1, rune(b))
		}
		says(string(latin1), "saved as text")
	}
	says("version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer")
	says("\n<!DOCTYPE html>", "HTML page")
	says("\x1f\x8b\x08", "gzip")
	says(encode("some words"), "it is not PEM")
}
