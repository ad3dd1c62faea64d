package keystore

import (
	"crypto/x509"
	"encoding/asn1"
	"slices"

	"github.com/klink/klink/certs/internal/keystore/pbe"
)

var (
	oidServerAuth = asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 3, 1}
	oidClientAuth = asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 3, 2}
	oidAnyUsage   = asn1.ObjectIdentifier{2, 5, 29, 37, 0}
)

// trustRules is what OpenSSL puts after the certificate in a TRUSTED CERTIFICATE block.
type trustRules struct {
	Trusted  []asn1.ObjectIdentifier `asn1:"optional"`
	Rejected []asn1.ObjectIdentifier `asn1:"tag:0,optional"`
}

// allow decides as OpenSSL does. A rejected use is never allowed. If there is a list of trusted uses, only those are
// allowed.
func (r trustRules) allow(usage asn1.ObjectIdentifier) bool {
	covers := func(listed asn1.ObjectIdentifier) bool { return listed.Equal(usage) || listed.Equal(oidAnyUsage) }
	return !slices.ContainsFunc(r.Rejected, covers) && (r.Trusted == nil || slices.ContainsFunc(r.Trusted, covers))
}

func (s *Store) readTrustedCertificate(name string, block []byte) error {
	var stored asn1.RawValue
	rest, err := asn1.Unmarshal(block, &stored)
	if err != nil {
		return pbe.ErrMalformed
	}
	var rules trustRules
	if len(rest) > 0 {
		if rules, err = pbe.Unmarshal[trustRules](rest); err != nil {
			return err
		}
	}
	var excluded []x509.ExtKeyUsage
	if !rules.allow(oidServerAuth) {
		excluded = append(excluded, x509.ExtKeyUsageServerAuth)
		s.warn("%s is not trusted for servers, as its OpenSSL rules of trust exclude serverAuth", name)
	}
	if !rules.allow(oidClientAuth) {
		excluded = append(excluded, x509.ExtKeyUsageClientAuth)
	}
	s.addCertificate(name, stored.FullBytes, standalone, excluded...)
	return nil
}
