// Package keystore reads keys and certificates from PEM, DER, PKCS#7, PKCS#12, JKS and JCEKS. It detects the format
// from the content.
package keystore

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/klink/klink/certs/internal/keystore/pbe"
	"github.com/klink/klink/internal/text"
)

// maxKeys bounds the work of decrypting and checking keys. A store in use has one or two.
const maxKeys = 100

// ErrNoPassword replaces [pbe.ErrWrongPassword] if the password is empty.
var ErrNoPassword = errors.New("it is encrypted, and no password is set")

var errUnknownFormat = errors.New("it is not PEM (it has no -----BEGIN line), DER, PKCS#7, PKCS#12, JKS or JCEKS")

// Store is what a file holds. Its keys stay encrypted until [Store.Identities].
type Store struct {
	// Warnings name the entries that were left out.
	Warnings []string

	certificates []certificate
	keys         []sealedKey
	budget       *pbe.Budget
}

type role uint8

const (
	// standalone is a certificate outside any key entry: every certificate in PEM, or a trusted entry in a Java store.
	standalone role = iota
	// leaf is the first certificate in a key entry's chain, and issuer is any later one.
	leaf
	issuer
)

type certificate struct {
	*x509.Certificate
	role role
	// excluded lists the uses for which OpenSSL's trust settings forbid trusting the certificate.
	excluded []x509.ExtKeyUsage
}

type sealedKey struct {
	name string
	open func(password string) (crypto.Signer, error)
}

// Parse reads data. The password is that of a PKCS#12, JKS or JCEKS store. budget limits the work of key derivation,
// both here and later in [Store.Identities].
func Parse(data []byte, password string, budget *pbe.Budget) (*Store, error) {
	s := &Store{budget: budget}
	var err error
	switch decoded := text.Decode(data); { // Only PEM is text: the other formats are read from data.
	case strings.TrimSpace(decoded) == "":
		err = errors.New("it is empty")
	case isJKS(data):
		err = s.readJKS(data, password)
	case isPKCS12(data):
		err = s.readPKCS12(data, password)
	case isPKCS7(data):
		err = s.readPKCS7("the bundle", data)
	case strings.Contains(decoded, beginMarker):
		err = s.readPEM(decoded)
	default:
		err = s.readDER(data)
	}
	if err != nil {
		return nil, explainDamage(data, err)
	}
	return s, nil
}

// The commands that turn a file into one that Parse reads.
const (
	convertWithKeytool = "convert it with " +
		"`keytool -importkeystore -srckeystore FILE -destkeystore new.p12 -deststoretype PKCS12`"
	convertPKCS12 = "convert it with `openssl pkcs12 -legacy -in FILE -aes256 -out new.pem`"
	convertKey    = "convert it with " +
		"`openssl pkcs8 -topk8 -v2 aes256 -provider default -provider legacy -in FILE -out new.pem`"
)

// readDER reads a single certificate or key in binary form.
func (s *Store) readDER(data []byte) error {
	var value asn1.RawValue
	if rest, err := asn1.Unmarshal(data, &value); err != nil || len(bytes.Trim(rest, " \t\r\n\x00")) > 0 {
		return errUnknownFormat
	}
	der := value.FullBytes
	if _, err := pbe.Unmarshal[struct {
		Signed, Algorithm asn1.RawValue
		Signature         asn1.BitString
	}](der); err == nil {
		s.addCertificate("the certificate", der, standalone)
		return nil
	}
	if _, err := pbe.Unmarshal[encryptedKey](der); err == nil {
		return s.addKey("the key", s.encryptedPKCS8(der))
	}
	if _, err := parseKey(der); !errors.Is(err, errNotKey) {
		return s.addKey("the key", plainKey(der))
	}
	return errUnknownFormat
}

func (s *Store) addCertificate(name string, der []byte, role role, excluded ...x509.ExtKeyUsage) {
	parsed, err := x509.ParseCertificate(der)
	if err != nil {
		s.warn("%s is left out: %v", name, err)
		return
	}
	s.certificates = append(s.certificates, certificate{parsed, role, excluded})
}

func (s *Store) addKey(name string, open func(password string) (crypto.Signer, error)) error {
	if len(s.keys) == maxKeys {
		return fmt.Errorf("it has more than %d keys, which is the limit", maxKeys)
	}
	s.keys = append(s.keys, sealedKey{name, open})
	return nil
}

func (s *Store) warn(format string, args ...any) {
	const maxWarnings = 20
	switch {
	case len(s.Warnings) < maxWarnings:
		s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
	case len(s.Warnings) == maxWarnings:
		s.Warnings = append(s.Warnings, "more entries are left out")
	}
}

// Trusted returns the certificates that the stores trust for one usage: verifying servers, or verifying clients. As in
// Java, a key entry's own certificate is trusted, but its issuers are not. If a trust setting excludes a certificate,
// every copy of it is excluded.
func Trusted(stores []*Store, usage x509.ExtKeyUsage) []*x509.Certificate {
	var trusted []*x509.Certificate
	excluded := map[string]bool{}
	for _, s := range stores {
		for _, c := range s.certificates {
			if slices.Contains(c.excluded, usage) {
				excluded[string(c.Raw)] = true
			} else if c.role != issuer || len(s.keys) == 0 {
				trusted = append(trusted, c.Certificate)
			}
		}
	}
	return slices.DeleteFunc(trusted, func(c *x509.Certificate) bool { return excluded[string(c.Raw)] })
}

// passwordError turns a wrong password into [ErrNoPassword] if the password that was tried is empty.
func passwordError(err error, password string) error {
	if password == "" && errors.Is(err, pbe.ErrWrongPassword) {
		return ErrNoPassword
	}
	return err
}
