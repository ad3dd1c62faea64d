package keystore

import (
	"bytes"
	"crypto"
	"errors"
	"fmt"
	"unicode"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"

	"github.com/klink/klink/certs/internal/keystore/pbe"
)

func (s *Store) readJKS(data []byte, password string) error {
	secret, err := latin1(password)
	if err != nil {
		return err
	}
	store := jks.New(jks.WithOrderedAliases(), jks.WithCaseExactAliases())
	switch err := store.Load(bytes.NewReader(data), secret); {
	case isBadDigest(err) && password != "":
		return fmt.Errorf("%w, or the store is damaged", pbe.ErrWrongPassword)
	case isBadDigest(err): // Without a password Java skips this check, which comes after the last entry.
	case err != nil:
		return errors.New("the JKS store is damaged or cut short")
	}
	for _, alias := range store.Aliases() {
		name := fmt.Sprintf("entry %.100q", alias)
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			s.addCertificate(name, entry.Certificate.Content, loose)
			continue
		}
		chain, err := store.GetPrivateKeyEntryCertificateChain(alias)
		if err != nil {
			return err
		}
		role := leaf
		for _, c := range chain {
			s.addCertificate("a certificate of "+name, c.Content, role)
			role = issuer
		}
		if err := s.addKey("the key of "+name, jksKey(store, alias)); err != nil {
			return err
		}
	}
	return nil
}

func jksKey(store jks.KeyStore, alias string) func(string) (crypto.Signer, error) {
	return func(password string) (crypto.Signer, error) {
		secret, err := latin1(password)
		if err != nil {
			return nil, err
		}
		entry, err := store.GetPrivateKeyEntry(alias, secret)
		switch {
		case isBadDigest(err):
			return nil, pbe.ErrWrongPassword
		case err != nil:
			return nil, fmt.Errorf("%w, or damaged: %s", pbe.ErrUnknownCipher, convertWithKeytool)
		}
		return parseKey(entry.PrivateKey)
	}
}

// isBadDigest goes by text, since the library's error has no type.
func isBadDigest(err error) bool {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err != nil && err.Error() == "got invalid digest"
}

// latin1 suits the library, which widens each byte to one of Java's chars.
func latin1(password string) ([]byte, error) {
	var narrow []byte
	for _, r := range password {
		if r > unicode.MaxLatin1 {
			return nil, errors.New("a JKS password cannot go beyond Latin-1 here: " + convertWithKeytool)
		}
		narrow = append(narrow, byte(r))
	}
	return narrow, nil
}
