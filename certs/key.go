package certs

import (
	"crypto"
	"encoding/base64"
	"strings"

	"github.com/klink/klink/certs/internal/keystore"
	"github.com/klink/klink/certs/internal/keystore/pbe"
	"github.com/klink/klink/internal/text"
)

// ReadKey returns the private key in source, which must hold exactly one. The key needs no certificate. ReadKey reads
// the formats that [Open] reads, and also PEM without its BEGIN and END lines. The source's password decrypts both the
// store and the key. The error does not name the file.
func ReadKey(source Source) (crypto.Signer, error) {
	key, err := newOrigin("KeyStore", "key", source)
	if err != nil {
		return nil, err
	}
	data, err := key.stat("").read(maxStoreSize)
	if err != nil {
		return nil, err
	}
	if der, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text.Decode(data))); err == nil {
		data = der
	}
	store, err := keystore.Parse(data, source.Password, &pbe.Budget{})
	if err != nil {
		return nil, err
	}
	return store.OnlyKey(source.Password)
}
