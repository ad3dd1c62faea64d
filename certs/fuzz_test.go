package certs_test

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"slices"
	"strings"
	"testing"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/stretchr/testify/require"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/tlstest"
)

// FuzzOpen reads each format. A store either gives what was asked for, with each key under its own
// certificate, or a refusal that holds no password.
func FuzzOpen(f *testing.F) {
	addStores(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		// With no password the check of integrity is skipped, so that changed bytes reach the parsers behind it.
		unchecked, checked := certs.Source{Content: data}, certs.Source{Content: data, Password: storePassword}
		for _, settings := range []certs.Config{
			{KeyStore: unchecked, KeyPassword: storePassword}, {KeyStore: unchecked}, {TrustStore: checked},
		} {
			stores, err := certs.Open(settings)
			if err != nil {
				require.ErrorAs(t, err, new(*certs.SourceError))
				require.NotContains(t, err.Error(), storePassword)
				continue
			}
			material, err := stores.Current()
			require.NoError(t, err)
			require.Equal(t, len(data) > 0, len(material.Identities) > 0 || material.Roots != nil)
			require.NotRegexp(t, `[\x00-\x1f]|`+storePassword, strings.Join(material.Warnings, " "))
			for _, identity := range material.Identities {
				require.Equal(t, identity.Leaf.Raw, identity.Certificate[0])
				public := identity.PrivateKey.(crypto.Signer).Public().(interface{ Equal(crypto.PublicKey) bool })
				require.True(t, public.Equal(identity.Leaf.PublicKey))
			}
		}
	})
}

// addStores needs no tool, since each of the fuzzer's processes runs it, and derives keys in one iteration.
func addStores(f *testing.F) {
	add := func(data []byte, err error) {
		require.NoError(f, err)
		f.Add(data)
	}
	ca := tlstest.NewCA(f, "ca")
	identity := ca.Identity(certs.Leaf{CommonName: "alice"})[0]
	leaf, err := x509.ParseCertificate(identity.Certificate[0])
	require.NoError(f, err)
	key, err := x509.MarshalPKCS8PrivateKey(identity.PrivateKey)
	require.NoError(f, err)
	f.Add(key)
	f.Add(leaf.Raw)
	add(certs.EncodePEM(identity))
	identity.Certificate = [][]byte{ca.Certificate().Raw, leaf.Raw}
	add(certs.EncodePEM(identity))

	//nolint:staticcheck // People have such files.
	block, err := x509.EncryptPEMBlock(rand.Reader, "EC PRIVATE KEY", key, []byte(storePassword), x509.PEMCipherAES128)
	add(slices.Concat(pem.EncodeToMemory(block),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: leaf.Raw})), err)

	for _, encoder := range []*pkcs12.Encoder{
		pkcs12.LegacyRC2, pkcs12.LegacyDES, pkcs12.Modern2023, pkcs12.Modern2026,
	} {
		add(encoder.WithIterations(1).Encode(identity.PrivateKey, leaf, nil, storePassword))
		add(encoder.WithIterations(1).Encode(identity.PrivateKey, leaf, nil, ""))
	}
	add(pkcs12.Passwordless.Encode(identity.PrivateKey, leaf, []*x509.Certificate{ca.Certificate()}, ""))
	add(pkcs12.Passwordless.EncodeTrustStore([]*x509.Certificate{ca.Certificate()}, ""))

	store := jks.New()
	chain := []jks.Certificate{{Type: "X509", Content: leaf.Raw}, {Type: "X509", Content: ca.Certificate().Raw}}
	require.NoError(f, store.SetPrivateKeyEntry("alice",
		jks.PrivateKeyEntry{PrivateKey: key, CertificateChain: chain}, []byte(storePassword)))
	require.NoError(f, store.SetTrustedCertificateEntry("ca", jks.TrustedCertificateEntry{Certificate: chain[1]}))
	var file bytes.Buffer
	require.NoError(f, store.Store(&file, []byte(storePassword)))
	f.Add(file.Bytes())

	// A JCEKS store with one secret key, whose object has a class, an array, a string and two references.
	f.Add([]byte("\xce\xce\xce\xce\x00\x00\x00\x02\x00\x00\x00\x01\x00\x00\x00\x03\x00\x01a12345678\xac\xed\x00\x05" +
		"sr\x00\x01C123456789\x00\x01[\x00\x01ft\x00\x02[Bxp" + "up\x00\x00\x00\x01k" + "t\x00\x01s" + "q1234q1234" +
		strings.Repeat("d", 20)))
	f.Add(slices.Concat([]byte("\x30\x80\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x02"+
		"\xa0\x80\x30\x80\x02\x01\x01\x31\x00\x30\x00\xa0\x80"),
		leaf.Raw, make([]byte, 8))) // PKCS#7 in BER
	f.Add(pem.EncodeToMemory(&pem.Block{Type: "TRUSTED CERTIFICATE",
		Bytes: slices.Concat(leaf.Raw, []byte("\x30\x08\x30\x06\x06\x04\x55\x1d\x25\x00"))}))
	f.Add([]byte(base64.StdEncoding.EncodeToString(file.Bytes())))
}
