package certs_test

import (
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/certs"
)

func TestReadKeyNeedsNoCertificate(t *testing.T) {
	files := withOpenSSL(t)
	pair := certs.Config{KeyStore: files.source("ec.key", ""), Chain: files.source("ec.crt", "")}
	identity := load(t, pair).Identities[0]
	bare := regexp.MustCompile(`-----.*-----`).ReplaceAll(files["pbes2.key"], nil)
	for i, source := range []certs.Source{
		files.source("ec.key", ""), files.source("sec1.key", ""), files.source("key.der", ""),
		files.source("pbes2.key", keyPassword), files.source("dek-aes.key", keyPassword),
		files.source("modern.p12", "store-secret"), {Content: bare, Password: keyPassword},
	} {
		key, err := certs.ReadKey(source)
		require.NoError(t, err, i)
		assert.Equal(t, identity.Leaf.PublicKey, key.Public(), i)
	}
}

func TestReadKeySaysWhyItHasNoKey(t *testing.T) {
	files := withOpenSSL(t)
	for want, source := range map[string]certs.Source{
		"no password is set":  files.source("pbes2.key", ""),
		"password":            files.source("pbes2.key", "hunter2"),
		"no private key":      files.source("ec.crt", ""),
		"2 private keys":      {Content: slices.Concat(files["ec.key"], files["rsa.key"])},
		"empty":               {},
		"PEM text is given":   {Path: "-----BEGIN hunter2"},
		"not a regular file":  {Path: t.TempDir()},
		"no such|cannot find": {Path: "/missing/hunter2"},
	} {
		_, err := certs.ReadKey(source)
		require.Error(t, err, want)
		assert.Regexp(t, want, err.Error())
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
