package keystore

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"regexp"

	"github.com/klink/klink/certs/internal/keystore/ber"
	"github.com/klink/klink/certs/internal/keystore/pbe"
)

// This file parses PKCS#12 itself, because Go's libraries refuse some stores that keytool writes: those with two keys
// and a CA, or with one certificate that crypto/x509 cannot parse. The libraries also do not limit iterations.

const (
	oidData          = "1.2.840.113549.1.7.1"
	oidEncryptedData = "1.2.840.113549.1.7.6"
	oidKeyBag        = "1.2.840.113549.1.12.10.1.1"
	oidShroudedBag   = "1.2.840.113549.1.12.10.1.2"
	oidCertBag       = "1.2.840.113549.1.12.10.1.3"
	oidFriendlyName  = "1.2.840.113549.1.9.20"
	oidLocalKeyID    = "1.2.840.113549.1.9.21"
	oidJavaTrusted   = "2.16.840.1.113894.746875.1.1"
)

// The structures of RFC 7292.
type (
	pfx struct {
		Version int
		Safes   contentInfo
		MAC     pbe.MAC `asn1:"optional"`
	}
	contentInfo struct {
		Type    asn1.ObjectIdentifier
		Content asn1.RawValue `asn1:"tag:0,explicit"`
	}
	encryptedData struct {
		Version int
		Content struct {
			Type       asn1.ObjectIdentifier
			Scheme     pkix.AlgorithmIdentifier
			Ciphertext asn1.RawValue `asn1:"tag:0"`
		}
	}
	safeBag struct {
		Type       asn1.ObjectIdentifier
		Value      asn1.RawValue `asn1:"tag:0,explicit"`
		Attributes []struct {
			Type   asn1.ObjectIdentifier
			Values asn1.RawValue `asn1:"set"`
		} `asn1:"set,optional"`
	}
	certBag struct {
		Type asn1.ObjectIdentifier
		DER  []byte `asn1:"tag:0,explicit"`
	}
)

// sequenceOpening matches, in hexadecimal, the tag of a sequence and any length.
const sequenceOpening = `^30(80|81..|82....|83......|84........|[0-7].)`

// pfxOpening is a sequence of any length, and then version 3.
var pfxOpening = regexp.MustCompile(sequenceOpening + `020103`)

// isPKCS12 checks the first 9 bytes: the tag, a length of up to 5 bytes, and 3 bytes for the version.
func isPKCS12(data []byte) bool { return pfxOpening.MatchString(fmt.Sprintf("%.9x", data)) }

func (s *Store) readPKCS12(data []byte, password string) error {
	err := s.readSafes(data, password)
	if errors.Is(err, pbe.ErrUnknownCipher) || errors.Is(err, pbe.ErrMalformed) {
		return fmt.Errorf("PKCS#12: %w: if the file is complete, %s", err, convertPKCS12)
	}
	return passwordError(err, password)
}

func (s *Store) readSafes(data []byte, password string) error {
	der, _, err := ber.ToDER(data) // Java and OpenSSL ignore what follows the store, such as a newline.
	if err != nil {
		return err
	}
	file, err := pbe.Unmarshal[pfx](der)
	if err != nil {
		return err
	}
	content, err := pbe.Unmarshal[[]byte](file.Safes.Content.Bytes)
	if err != nil {
		return err
	}
	// As in Java, there is no check of integrity without a password.
	if password != "" && len(file.MAC.Digest.Algorithm.Algorithm) > 0 {
		if err := s.budget.Verify(file.MAC, content, password); err != nil {
			return err
		}
	}
	safes, err := pbe.UnmarshalBER[[]contentInfo](content)
	if err != nil {
		return err
	}
	position := 0
	for _, safe := range safes {
		bags, err := s.openSafe(safe, password)
		if err != nil {
			return err
		}
		for _, bag := range bags {
			position++
			if err := s.readBag(bag, position); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) openSafe(safe contentInfo, password string) ([]safeBag, error) {
	switch safe.Type.String() {
	case oidData:
		plain, err := pbe.Unmarshal[[]byte](safe.Content.Bytes)
		if err != nil {
			return nil, err
		}
		return pbe.UnmarshalBER[[]safeBag](plain)
	case oidEncryptedData:
		sealed, err := pbe.Unmarshal[encryptedData](safe.Content.Bytes)
		if err != nil {
			return nil, err
		}
		ciphertext, err := implicitOctets(sealed.Content.Ciphertext)
		if err != nil {
			return nil, err
		}
		plain, err := s.budget.Decrypt(sealed.Content.Scheme, ciphertext, password)
		if err != nil {
			return nil, err
		}
		return pbe.Unmarshal[[]safeBag](plain)
	default:
		return nil, fmt.Errorf("%w %.64s", pbe.ErrUnknownCipher, safe.Type.String())
	}
}

// implicitOctets reads an OCTET STRING that has another tag, which kept [ber.ToDER] from joining its parts.
func implicitOctets(value asn1.RawValue) ([]byte, error) {
	if !value.IsCompound {
		return value.Bytes, nil
	}
	const octetStringInParts = 0x24
	return pbe.UnmarshalBER[[]byte](append([]byte{octetStringInParts}, value.FullBytes[1:]...))
}

func (s *Store) readBag(bag safeBag, position int) error {
	name, role := fmt.Sprintf("entry %d", position), issuer
	for _, attribute := range bag.Attributes {
		switch attribute.Type.String() {
		case oidFriendlyName:
			if alias, err := pbe.Unmarshal[string](attribute.Values.Bytes); err == nil {
				name = fmt.Sprintf("entry %.100q", alias)
			}
		case oidLocalKeyID:
			role = leaf
		case oidJavaTrusted:
			role = standalone
		}
	}
	switch bag.Type.String() {
	case oidKeyBag:
		return s.addKey("the key of "+name, plainKey(bag.Value.Bytes))
	case oidShroudedBag:
		return s.addKey("the key of "+name, s.shroudedKey(bag.Value.Bytes, convertPKCS12))
	case oidCertBag:
		stored, err := pbe.Unmarshal[certBag](bag.Value.Bytes)
		if err != nil {
			return err
		}
		s.addCertificate(name, stored.DER, role)
	default:
		s.warn("%s is left out, as it is neither a certificate nor a private key", name)
	}
	return nil
}
