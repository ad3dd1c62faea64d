package certs_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/tlstest"
)

func TestOpenSSLsPKCS12StoresLoad(t *testing.T) {
	files := withOpenSSL(t)
	for name, password := range map[string]string{
		"modern.p12": storePassword, "legacy.p12": storePassword, "sha512.p12": storePassword,
		"bare.p12":  storePassword,
		"nomac.p12": storePassword, "empty.p12": "", "empty-legacy.p12": "",
		"unicode.p12": "pä€ß", "unicode-legacy.p12": "pä€ß",
		"rc4.p12": storePassword, "widened.p12": "päss",
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, ecChain, chainsOf(t, load(t, certs.Config{KeyStore: files.source(name, password)})))
			_, err := certs.Open(certs.Config{KeyStore: files.source(name, "wrong")})
			assert.ErrorContains(t, err, "the password is wrong")
		})
	}
	assert.Contains(t, refusal(t, certs.Config{KeyStore: files.source("modern.p12", "")}, "KeyStore"),
		"no password is set")
	noKeys := load(t, certs.Config{TrustStore: files.source("nokeys.p12", storePassword)})
	assert.True(t, files.pool(t, "root.crt").Equal(noKeys.Roots))
}

// OpenSSL writes this MAC only from version 3.4.
func TestPKCS12WithPBMAC1IsChecked(t *testing.T) {
	ca := tlstest.NewCA(t, "ca")
	store, err := pkcs12.Modern2026.EncodeTrustStore([]*x509.Certificate{ca.Certificate()}, storePassword)
	require.NoError(t, err)
	settings := certs.Config{TrustStore: certs.Source{Content: store, Password: storePassword}}
	assert.True(t, ca.Pool().Equal(load(t, settings).Roots))
	store[len(store)/2] ^= 1
	assert.Contains(t, refusal(t, settings, "TrustStore"), "the password is wrong")
}

func TestJKSPasswordMayHaveAnyCharacter(t *testing.T) {
	files := withKeytool(t)
	assert.NotNil(t, load(t, certs.Config{TrustStore: files.source("latin.jks", "pässwört")}).Roots)
	assert.Contains(t, refusal(t, certs.Config{TrustStore: files.source("latin.jks", "pässwört€")}, "TrustStore"),
		"the password is wrong")
	assert.Equal(t, ecChain, chainsOf(t, load(t, certs.Config{KeyStore: files.source("cyrillic.jks", "пароль🔑")})))
}

func TestKeytoolsStoresLoadWithTheCAImportedFirst(t *testing.T) {
	files := withKeytool(t)
	ec, rsa := []string{"ec", "middle", "root"}, []string{"rsa", "middle", "root"}
	for name, want := range map[string][][]string{"one.p12": {ec}, "two.p12": {ec, rsa}, "java8.p12": {ec, rsa}} {
		misnamed := filepath.Join(t.TempDir(), "client.jks")
		write(t, misnamed, files[name])
		material := load(t, certs.Config{KeyStore: certs.Source{Path: misnamed, Password: storePassword}})
		assert.ElementsMatch(t, want, chainsOf(t, material), name)
	}
	assert.Equal(t, [][]string{ec},
		chainsOf(t, load(t, certs.Config{KeyStore: files.source("keys.jks", storePassword), KeyPassword: keyPassword})))
}

func TestStorePasswordAndKeyPasswordHaveDistinctErrors(t *testing.T) {
	files := withKeytool(t)
	for _, name := range []string{"keys.jks", "keys.jceks", "one.p12"} {
		assert.Contains(t, refusal(t, certs.Config{KeyStore: files.source(name, "wrong-secret")}, "KeyStore"),
			"the password is wrong")
		wrongKeyPassword := certs.Config{KeyStore: files.source(name, storePassword), KeyPassword: "wrong-secret"}
		assert.Contains(t, refusal(t, wrongKeyPassword, "KeyPassword"), "the password is wrong")
	}
	assert.Contains(t, refusal(t, certs.Config{KeyStore: files.source("keys.jks", storePassword)}, "KeyPassword"),
		"the store's was tried")
	assert.Contains(t, refusal(t, certs.Config{KeyStore: files.source("keys.jks", "")}, "KeyPassword"),
		"no password is set")
	assert.Contains(t, refusal(t, certs.Config{TrustStore: files.source("trust.p12", "")}, "TrustStore"),
		"no password is set")
}

func TestUnparsableCertificateIsNamedAndTheRestLoad(t *testing.T) {
	files := withKeytool(t)
	for _, c := range []struct {
		source certs.Source
		entry  string
		rest   []string
	}{
		{files.source("trust.jks", storePassword), `entry "negative"`, []string{"root.crt"}},
		{files.source("trust.jks", ""), `entry "negative"`, []string{"root.crt"}},
		{files.source("trust.p12", storePassword), `entry "negative"`, []string{"root.crt"}},
		{files.source("mixed.pem", ""), "PEM block 2", []string{"root.crt", "middle.crt"}},
	} {
		material := load(t, certs.Config{TrustStore: c.source})
		assert.True(t, files.pool(t, c.rest...).Equal(material.Roots))
		assert.Equal(t, []string{"trust store (inline): " + c.entry + " is left out: x509: negative serial number"},
			material.Warnings)
	}
}

func TestKeyStoreAsTrustStoreDoesNotTrustAKeysIssuers(t *testing.T) {
	files := withKeytool(t)
	for _, name := range []string{"keys.jks", "one.p12"} {
		material := load(t, certs.Config{TrustStore: files.source(name, storePassword)})
		assert.True(t, files.pool(t, "root.crt", "ec.crt").Equal(material.Roots), name)
	}
}

func TestAlteredOrCutStoreIsRefused(t *testing.T) {
	files := withKeytool(t)
	for _, name := range []string{"bare.p12", "trust.jks", "keys.jceks"} {
		altered := bytes.Replace(files[name], []byte("\x0c\x04root"), []byte("\x0c\x04boot"), 1)
		refusal(t, certs.Config{TrustStore: certs.Source{Content: altered, Password: storePassword}}, "TrustStore")
		for size := 1; size < len(files[name]); size++ {
			refusal(t, certs.Config{TrustStore: certs.Source{Content: files[name][:size]}}, "TrustStore")
		}
	}
}

func TestTrustDirectoryTakesEachFileThatItCanRead(t *testing.T) {
	files, dir := withOpenSSL(t), t.TempDir()
	write(t, filepath.Join(dir, "a.pem"), files["mixed.pem"])
	write(t, filepath.Join(dir, "b.der"), files["crt.der"])
	write(t, filepath.Join(dir, "README"), []byte("our CAs"))
	require.NoError(t, os.Mkdir(filepath.Join(dir, "old"), 0o700))
	write(t, filepath.Join(dir, "old", "c.pem"), files["rsa.crt"])
	material := load(t, certs.Config{TrustStore: certs.Source{Path: dir}})
	assert.True(t, files.pool(t, "root.crt", "middle.crt", "ec.crt").Equal(material.Roots))
	require.Len(t, material.Warnings, 2)
	assert.Contains(t, material.Warnings[0], "README is left out")
	assert.Contains(t, material.Warnings[1], "a.pem: PEM block 2 is left out")
}

func TestStoreMayHave16MiBAndNoMore(t *testing.T) {
	dir, root := t.TempDir(), withOpenSSL(t)["root.crt"]
	path, full := filepath.Join(dir, "a.pem"), append(bytes.Repeat([]byte("x"), 16<<20-len(root)), root...)
	write(t, path, full)
	load(t, certs.Config{TrustStore: certs.Source{Path: path}})
	write(t, filepath.Join(dir, "b.pem"), root)
	assert.Contains(t, refusal(t, certs.Config{TrustStore: certs.Source{Path: dir}}, "TrustStore"), "16 MiB")
	full = append(full, '\n')
	write(t, path, full)
	for _, source := range []certs.Source{{Path: path}, {Content: full}} {
		assert.Contains(t, refusal(t, certs.Config{KeyStore: source}, "KeyStore"), "16 MiB")
	}
}

func TestEndlessKeyDerivationIsRefused(t *testing.T) {
	type (
		sealed struct {
			Scheme pkix.AlgorithmIdentifier
			Value  []byte
		}
		cost struct {
			Salt       []byte
			Iterations int
		}
		mac struct {
			Digest     sealed
			Salt       []byte
			Iterations int
		}
	)
	const iterations = 10_000_001
	algorithm := func(params []byte, oid ...int) pkix.AlgorithmIdentifier {
		return pkix.AlgorithmIdentifier{Algorithm: oid, Parameters: asn1.RawValue{FullBytes: params}}
	}
	must := func(der []byte, err error) []byte { require.NoError(t, err); return der }
	costly, block := must(asn1.Marshal(cost{[]byte("saltsalt"), iterations})), make([]byte, 16)
	pbes2 := must(asn1.Marshal([]pkix.AlgorithmIdentifier{
		algorithm(costly, 1, 2, 840, 113549, 1, 5, 12),
		algorithm(must(asn1.Marshal(block)), 2, 16, 840, 1, 101, 3, 4, 1, 2),
	}))
	var pfx struct {
		Version int
		Safes   asn1.RawValue
		MAC     mac
	}
	must(asn1.Unmarshal(withOpenSSL(t)["modern.p12"], &pfx))
	pfx.MAC.Iterations = iterations
	for _, store := range [][]byte{
		must(asn1.Marshal(sealed{algorithm(costly, 1, 2, 840, 113549, 1, 12, 1, 3), block})),
		must(asn1.Marshal(sealed{algorithm(pbes2, 1, 2, 840, 113549, 1, 5, 13), block})),
		must(asn1.Marshal(pfx)),
		must(asn1.Marshal(sealed{algorithm(costly, 1, 2, 840, 113549, 1, 5, 3), block})),
		must(asn1.Marshal(sealed{algorithm(costly, 1, 3, 6, 1, 4, 1, 42, 2, 19, 1), block})),
	} {
		settings := certs.Config{KeyStore: certs.Source{Content: store, Password: storePassword}}
		assert.Contains(t, refusal(t, settings, "KeyStore"), "10000000 iterations")
	}

	// The files of a directory share the limit.
	dir := t.TempDir()
	pfx.MAC.Iterations = iterations - 1
	write(t, filepath.Join(dir, "a.p12"), withOpenSSL(t)["modern.p12"])
	write(t, filepath.Join(dir, "b.p12"), must(asn1.Marshal(pfx)))
	material := load(t, certs.Config{TrustStore: certs.Source{Path: dir, Password: storePassword}})
	assert.Contains(t, strings.Join(material.Warnings, "\n"),
		"b.p12 is left out: asks for more than 10000000 iterations")
}

func TestOversizedRSAKeyIsRefusedUnchecked(t *testing.T) {
	small, huge := big.NewInt(3), new(big.Int).Lsh(big.NewInt(1), 16384)
	bare, err := asn1.Marshal([]*big.Int{new(big.Int), huge, small, small, small, small})
	require.NoError(t, err)
	wrapped, err := asn1.Marshal(struct {
		Version   int
		Algorithm pkix.AlgorithmIdentifier
		Key       []byte
	}{0, pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 1}}, bare})
	require.NoError(t, err)
	for _, der := range [][]byte{bare, wrapped} {
		for _, content := range [][]byte{der, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})} {
			assert.Contains(t, refusal(t, certs.Config{KeyStore: certs.Source{Content: content}}, "KeyStore"),
				"16384 bits")
		}
	}
}

func TestPrintedStoresShowNoSecret(t *testing.T) {
	files := withOpenSSL(t)
	settings := certs.Config{
		KeyStore: files.source("ed.key", storePassword), Chain: files.source("ed.crt", ""), KeyPassword: keyPassword,
	}
	stores, err := certs.Open(settings)
	require.NoError(t, err)
	material, _ := stores.Current()
	seed := material.Identities[0].PrivateKey.(ed25519.PrivateKey).Seed()
	for _, verb := range []string{"%v", "%+v", "%#v"} {
		printed := fmt.Sprintf(strings.Repeat(verb, 7),
			settings, &settings, settings.KeyStore, stores, *stores, material, *material)
		for _, secret := range [][]byte{seed, files["ed.key"]} {
			assert.NotContains(t, printed,
				strings.Trim(strings.TrimPrefix(fmt.Sprintf(verb, secret), "[]byte"), "[]{}"))
		}
		assert.NotContains(t, printed, "-secret")
	}
}
