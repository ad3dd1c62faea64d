package keystore

import (
	"encoding/asn1"
	"fmt"
	"regexp"

	"github.com/klink/klink/certs/internal/keystore/ber"
	"github.com/klink/klink/certs/internal/keystore/pbe"
)

// signedData is the start of the structure in RFC 5652, section 5.1. A bundle has no signature to check.
type signedData struct {
	Version          int
	Digests, Content asn1.RawValue
	Certificates     []asn1.RawValue `asn1:"tag:0,optional"`
}

// pkcs7Opening is a sequence of any length, and then the identifier of signed data.
var pkcs7Opening = regexp.MustCompile(sequenceOpening + `06092a864886f70d010702`)

// isPKCS7 checks the first 17 bytes: the tag, a length of up to 5 bytes, and 11 bytes for the identifier.
func isPKCS7(data []byte) bool { return pkcs7Opening.MatchString(fmt.Sprintf("%.17x", data)) }

func (s *Store) readPKCS7(name string, data []byte) error {
	bundle, err := parsePKCS7(data)
	if err != nil {
		return fmt.Errorf("PKCS#7: %w", err)
	}
	for i, stored := range bundle.Certificates {
		s.addCertificate(fmt.Sprintf("certificate %d of %s", i+1, name), stored.FullBytes, standalone)
	}
	return nil
}

func parsePKCS7(data []byte) (signedData, error) {
	der, _, err := ber.ToDER(data)
	if err != nil {
		return signedData{}, err
	}
	info, err := pbe.Unmarshal[contentInfo](der)
	if err != nil {
		return signedData{}, err
	}
	return pbe.Unmarshal[signedData](info.Content.Bytes)
}
