package certs_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/certs"
)

var ecChain = [][]string{{"ec", "middle"}}

func (m toolFiles) pair(key, password string) certs.Config {
	return certs.Config{KeyStore: m.source(key, ""), Chain: m.source("ec.chain", ""), KeyPassword: password}
}

func TestPlainKeysLoadInEachEncoding(t *testing.T) {
	files := withOpenSSL(t)
	for key, chain := range map[string]string{
		"ec.key": "ec.crt", "sec1.key": "ec.crt", "rsa.key": "rsa.crt", "pkcs1.key": "rsa.crt",
		"ed.key": "ed.crt", "key.der": "crt.der",
	} {
		material := load(t, certs.Config{
			KeyStore: files.source(key, ""), Chain: files.source(chain, ""), KeyPassword: "unused",
		})
		assert.Len(t, material.Identities, 1, key)
		assert.Empty(t, material.Warnings, key)
		assert.Nil(t, material.Roots)
	}
}

func TestEncryptedKeysTellAWrongPasswordFromAMissingOne(t *testing.T) {
	files := withOpenSSL(t)
	keys := []string{
		"pbes2.key", "pbes2.der", "pbes2-des3.key", "pbes2-sha512.key", "pbe-3des.key", "pbe-rc2.key",
		"dek-aes.key", "dek-des3.key",
		"md5.key", "scrypt.key",
	}
	for name := range files {
		if strings.HasPrefix(name, "old-") {
			keys = append(keys, name)
		}
	}
	for _, key := range keys {
		t.Run(key, func(t *testing.T) {
			assert.Equal(t, ecChain, chainsOf(t, load(t, files.pair(key, keyPassword))))
			assert.Contains(t, refusal(t, files.pair(key, "wrong-secret"), "KeyPassword"), "the password is wrong")
			assert.Contains(t, refusal(t, files.pair(key, ""), "KeyPassword"), "no password is set")
		})
	}
}

func TestWrongPasswordThatPassesThePaddingIsStillWrong(t *testing.T) {
	files := withOpenSSL(t)
	for length := range 2000 { // One in 256 passes.
		require.Contains(t, refusal(t, files.pair("dek-aes.key", strings.Repeat("x", length+1)), "KeyPassword"),
			"the password is wrong")
	}
}

func TestUnreadableLayoutGivesACommandThatConvertsIt(t *testing.T) {
	files := withOpenSSL(t)
	convert := func(t *testing.T, name, message, answers string) toolFiles {
		command := regexp.MustCompile("`(.*)`").FindStringSubmatch(message)
		require.NotNil(t, command, message)
		converted, err := run(toolFiles{"FILE": files[name], "ec.chain": files["ec.chain"]}, command[1]+answers)
		require.NoError(t, err)
		return converted
	}
	for _, key := range []string{"camellia.key", "dek-camellia.key"} {
		message := refusal(t, files.pair(key, keyPassword), "KeyStore")
		assert.Contains(t, message, "unknown cipher")
		converted := convert(t, key, message, " -passin pass:key-secret -passout pass:new")
		assert.Equal(t, ecChain, chainsOf(t, load(t, converted.pair("new.pem", "new"))))
	}
	message := refusal(t, certs.Config{KeyStore: files.source("camellia.p12", storePassword)}, "KeyStore")
	converted := convert(t, "camellia.p12", message, " -passin pass:store-secret -passout pass:new-one")
	assert.Equal(t, ecChain, chainsOf(t, load(t, certs.Config{KeyStore: converted.source("new.pem", "new-one")})))
}

func TestPEMLoadsHoweverItWasSaved(t *testing.T) {
	files := withOpenSSL(t)
	for _, key := range []string{"ec.key", "pbes2.key", "dek-aes.key"} {
		clean := string(files[key]) + string(files["ec.chain"])
		variants := []string{"\ufeff" + clean, strings.TrimSpace(clean), "notes\n" + clean + "more notes"}
		variants = append(variants, "\xfe\xff\x00"+strings.Join(strings.Split(clean, ""), "\x00"))
		for _, lineEnd := range []string{"\r\n", "\r", " ", " \t\n\n  ", `\n`, `\r\n`} {
			variants = append(variants, strings.ReplaceAll(clean, "\n", lineEnd))
		}
		for _, text := range variants {
			material := load(t, certs.Config{KeyStore: certs.Source{Content: []byte(text)}, KeyPassword: keyPassword})
			assert.Equal(t, ecChain, chainsOf(t, material))
		}
	}
	joined := strings.ReplaceAll(string(files["ec.key"])+string(files["ec.chain"]), "\n", "")
	assert.Equal(t, ecChain, chainsOf(t, load(t, certs.Config{KeyStore: certs.Source{Content: []byte(joined)}})))
	assert.Equal(t, ecChain, chainsOf(t, load(t, certs.Config{KeyStore: files.source("dumped.pem", "")})))
}

func TestLeafIsFoundByItsKeyAndItsChainPutInOrder(t *testing.T) {
	files := withOpenSSL(t)
	store := slices.Concat(files["root.crt"], files["rsa.crt"], files["middle.crt"], files["ec.key"], files["ec.chain"])
	assert.Equal(t, [][]string{{"ec", "middle", "root"}},
		chainsOf(t, load(t, certs.Config{KeyStore: certs.Source{Content: store}})))
}

func TestKeyWithoutACertificateIsLeftOutBesideAGoodOne(t *testing.T) {
	files := withOpenSSL(t)
	store := slices.Concat(files["rsa.key"], files["ec.key"], files["ec.chain"])
	material := load(t, certs.Config{KeyStore: certs.Source{Content: store}})
	assert.Equal(t, ecChain, chainsOf(t, material))
	assert.Equal(t, []string{"key store (inline): left out the key in PEM block 1: no certificate matches it"},
		material.Warnings)
}

func TestMixedUpFilesNameTheRightSetting(t *testing.T) {
	files := withOpenSSL(t)
	key, chain := files.source("ec.key", ""), files.source("ec.chain", "")
	text := func(s string) certs.Source { return certs.Source{Content: []byte(s)} }
	for _, c := range []struct {
		settings      certs.Config
		setting, says string
	}{
		{certs.Config{Chain: chain}, "KeyStore", "has no key store"},
		{certs.Config{KeyStore: chain}, "KeyStore", "no private key"},
		{certs.Config{KeyStore: key}, "KeyStore", "no certificate matches"},
		{files.pair("rsa.key", ""), "Chain", "no certificate matches"},
		{certs.Config{KeyStore: files.source("negative.key", ""), Chain: files.source("negative.crt", "")},
			"Chain", "negative serial"},
		{certs.Config{KeyStore: key, Chain: text("hello")}, "Chain", "it is not PEM"},
		{certs.Config{KeyStore: certs.Source{Path: string(key.Content)}},
			"KeyStore", "(inline): PEM text is given where a path belongs"},
		{certs.Config{KeyStore: certs.Source{Path: t.TempDir()}}, "KeyStore", "not a regular file"},
		{certs.Config{TrustStore: certs.Source{Path: "absent\x1b.pem"}}, "TrustStore", `trust store absent\x1b.pem: `},
		{certs.Config{TrustStore: certs.Source{Path: t.TempDir()}}, "TrustStore", "no certificate"},
		{certs.Config{TrustStore: key}, "TrustStore", "no certificate"},
		{certs.Config{TrustStore: text(" \n")}, "TrustStore", "it is empty"},
		{certs.Config{TrustStore: text(string(chain.Content[:len(chain.Content)-100]))},
			"TrustStore", "block 2 is cut short"},
		{certs.Config{TrustStore: text(strings.Replace(string(chain.Content), "MII", "M?I", 1))},
			"TrustStore", "base64"},
		{certs.Config{TrustStore: text(strings.Join(strings.Split(string(chain.Content), ""), "\x00"))},
			"TrustStore", "it is not PEM"},
		{certs.Config{KeyStore: text(strings.Repeat(string(key.Content), 101))}, "KeyStore", "more than 100 keys"},
	} {
		assert.Contains(t, refusal(t, c.settings, c.setting), c.says)
	}
}
