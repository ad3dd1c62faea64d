package keystore

import (
	"crypto"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/klink/klink/certs/internal/keystore/pbe"
)

const (
	dashes      = "-----"
	beginMarker = dashes + "BEGIN"
	endMarker   = dashes + "END"
)

var (
	// escapedBreaks removes the literal \n and \r that JSON and environment variables leave instead of line ends. That
	// is safe, because base64 has no backslash.
	escapedBreaks = strings.NewReplacer(`\n`, " ", `\r`, " ")
	legacyHeaders = regexp.MustCompile(`^\s*Proc-Type:\s*4,ENCRYPTED\s*DEK-Info:\s*([\w-]{1,32},[[:xdigit:]]*)\s`)
)

// readPEM reads all the blocks. It does not use encoding/pem, for two reasons. Kafka accepts any blank as a line end,
// and encoding/pem does not. Also, encoding/pem skips a block that is cut short, so a half-written file would seem
// complete.
func (s *Store) readPEM(text string) error {
	for i, block := range strings.Split(escapedBreaks.Replace(text), beginMarker)[1:] {
		label, rest, _ := strings.Cut(block, dashes)
		body, rest, _ := strings.Cut(rest, endMarker)
		name := fmt.Sprintf("PEM block %d", i+1)
		if !strings.Contains(rest, dashes) {
			return fmt.Errorf("%s is cut short: it has no -----END line", name)
		}
		if err := s.readBlock(name, strings.Join(strings.Fields(label), " "), body); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (s *Store) readBlock(name, label, body string) error {
	var dekInfo string
	if headers := legacyHeaders.FindStringSubmatch(body); headers != nil {
		dekInfo, body = headers[1], body[len(headers[0]):]
	}
	der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(body), ""))
	if err != nil {
		return errors.New("its base64 is damaged")
	}
	switch label {
	case "CERTIFICATE", "X509 CERTIFICATE":
		if isPKCS7(der) { // Microsoft's CA gives a bundle this label.
			return s.readPKCS7(name, der)
		}
		s.addCertificate(name, der, standalone)
	case "ENCRYPTED PRIVATE KEY":
		return s.addKey("the key in "+name, s.encryptedPKCS8(der))
	case "PRIVATE KEY", "RSA PRIVATE KEY", "EC PRIVATE KEY", "DSA PRIVATE KEY":
		if dekInfo != "" {
			return s.addKey("the key in "+name, legacyKey(der, dekInfo))
		}
		return s.addKey("the key in "+name, plainKey(der))
	case "PKCS7", "PKCS #7 SIGNED DATA", "CMS":
		return s.readPKCS7(name, der)
	case "TRUSTED CERTIFICATE":
		return s.readTrustedCertificate(name, der)
	case "EC PARAMETERS", "DH PARAMETERS", "DSA PARAMETERS":
	default:
		s.warn("%s is left out, as it is neither a certificate nor a private key for TLS", name)
	}
	return nil
}

// legacyKey returns a function that decrypts a key in OpenSSL's traditional encryption (RFC 1423).
func legacyKey(ciphertext []byte, dekInfo string) func(string) (crypto.Signer, error) {
	return func(password string) (crypto.Signer, error) {
		der, err := pbe.DecryptDEKInfo(dekInfo, ciphertext, password)
		if errors.Is(err, pbe.ErrUnknownCipher) {
			return nil, fmt.Errorf("%w: %s", err, convertKey)
		}
		if err != nil {
			return nil, err
		}
		return parseKey(der)
	}
}
