package tlsconf

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/linkerr"
)

// When crypto/x509 finds a trusted CA with the right name but cannot use it, only the error's text says so. A test
// checks each phrase.
const (
	candidateText   = "while trying to verify candidate authority"
	notCAText       = "parent certificate cannot sign this kind of certificate"
	insecureKeyText = "keys are insecure"
)

// defaultIngressNames are the common names that proxies show for a host that they do not pass through.
var defaultIngressNames = []string{"Kubernetes Ingress Controller Fake Certificate", "TRAEFIK DEFAULT CERT"}

// explainChain says why this client refused a server's chain, using what the client trusts.
func (h *Handshake) explainChain(refused *tls.CertificateVerificationError) *linkerr.Error {
	failure, shown := classifyChain(refused), refused.UnverifiedCertificates
	if len(shown) == 0 {
		return failure
	}
	leaf := shown[0]
	if slices.Contains(defaultIngressNames, leaf.Subject.CommonName) {
		failure.Hint = "this is the default certificate of an ingress, not a broker's: " +
			"turn on TLS passthrough for this host at the ingress, or dial the broker's own address"
		return failure
	}
	switch failure.Cause {
	case linkerr.NameMismatch:
		if len(leaf.DNSNames) == 0 && len(leaf.IPAddresses) == 0 {
			failure.Hint = "the certificate has no alternative names, so have it reissued with this one; " +
				"if you cannot, set ssl.endpoint.identification.algorithm to an empty value " +
				"(none in librdkafka, certs.AnyName in code), " +
				"which lets whoever has a certificate from a trusted CA pose as the broker"
		}
	case linkerr.UnknownCA, linkerr.CertExpired:
		path := issuerPath(shown)
		if fault := h.pathFault(path); fault != nil {
			fault.Err = fmt.Errorf("%w: %w", fault.Err, refused)
			return fault
		}
		if failure.Cause == linkerr.UnknownCA {
			failure.Hint = h.unknownCAHint(path, failure.Hint)
		}
	}
	return failure
}

// unknownCAHint says what else is needed if adding the CA would not be enough.
func (h *Handshake) unknownCAHint(path []*x509.Certificate, addCA string) string {
	leaf, host := path[0], h.config.ServerName
	if h.names != certs.AnyName && leaf.VerifyHostname(host) != nil && !commonNameMatches(leaf, host) {
		return fmt.Sprintf("the certificate is not for %s either, so first check that the address leads to a broker, "+
			"and not to an ingress or a web server; if it does, %s", host, addCA)
	}
	if weak := slices.IndexFunc(path, isWeaklySigned); weak >= 0 {
		return fmt.Sprintf("have %q signed with SHA-256 in place of %v, and %s",
			subjectOf(path[weak]), path[weak].SignatureAlgorithm, addCA)
	}
	return addCA
}

// issuerPath returns the leaf followed by its issuers in order, as far as the server sent them.
func issuerPath(shown []*x509.Certificate) []*x509.Certificate {
	path := []*x509.Certificate{shown[0]}
	for len(path) < maxExamined && !isSelfIssued(path[len(path)-1]) {
		next := slices.IndexFunc(shown, func(c *x509.Certificate) bool {
			return bytes.Equal(c.RawSubject, path[len(path)-1].RawIssuer) && !slices.Contains(path, c)
		})
		if next < 0 {
			break
		}
		path = append(path, shown[next])
	}
	return path
}

// pathFault returns why path was refused, if it leads to the name or the key of a trusted CA. Otherwise it returns nil.
// It only improves the error: the chain has already been refused.
func (h *Handshake) pathFault(path []*x509.Certificate) *linkerr.Error {
	var shownFault *linkerr.Error
	for i, c := range path {
		switch dates := outOfDate(c, h.now()); {
		case dates != "" && i == 0:
			return nil // The error from crypto/x509 already says that the leaf is out of date.
		case dates != "":
			return hinted(linkerr.CertExpired,
				"put the CA's current certificate in the broker's key store, or correct this machine's clock",
				"the CA %q, which the broker sent, %s", subjectOf(c), dates)
		}
		if shownFault == nil && isWeaklySigned(c) {
			shownFault = hinted(linkerr.CertInvalid,
				"have that certificate signed with SHA-256, and put it in the broker's key store",
				"the certificate %q is signed with %v, which is too weak", subjectOf(c), c.SignatureAlgorithm)
		}
		if known, fault := h.trustedIssuer(c); known {
			return cmp.Or(shownFault, fault)
		}
		if shownFault == nil && i+1 < len(path) {
			shownFault = shownIssuerFault(c, path[i+1])
		}
	}
	return nil
}

// shownIssuerFault checks an issuer that the server sent.
func shownIssuerFault(c, issuer *x509.Certificate) *linkerr.Error {
	switch err := c.CheckSignatureFrom(issuer); {
	case err == nil:
		return nil
	case errors.Is(err, x509.ConstraintViolationError{}):
		return notCA(fmt.Sprintf("the certificate %q, which the broker sent,", subjectOf(issuer)),
			"the broker's key store")
	default:
		return hinted(linkerr.CertInvalid, "put the CA that did sign it in the broker's key store",
			"the signature on %q cannot be verified with the CA %q that the broker sent",
			subjectOf(c), subjectOf(issuer))
	}
}

func notCA(name, store string) *linkerr.Error {
	return hinted(linkerr.CertInvalid,
		"reissue that certificate with basicConstraints CA:TRUE and the key usage keyCertSign, and put it in "+store,
		"%s may not sign others, as it lacks the CA flag or keyCertSign", name)
}

// trustedIssuer reports whether a trusted certificate has the name or the key of c's issuer. It also returns what is
// wrong with that certificate, if anything.
func (h *Handshake) trustedIssuer(c *x509.Certificate) (known bool, fault *linkerr.Error) {
	// A pool cannot be searched. Verifying c without intermediates shows what the pool has.
	_, err := c.Verify(x509.VerifyOptions{
		Roots: h.config.RootCAs, CurrentTime: h.now(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
	})
	invalid, _ := errors.AsType[x509.CertificateInvalidError](err)
	issuer := distinguishedName(c.RawIssuer)
	switch {
	case err == nil:
		return true, nil
	case invalid.Reason == x509.Expired && invalid.Cert != nil:
		return true, hinted(linkerr.CertExpired,
			"replace that certificate in the trust store with the CA's current one, or correct this machine's clock",
			"our copy of the CA %q %s", issuer, outOfDate(invalid.Cert, h.now()))
	case !strings.Contains(err.Error(), candidateText):
		fault = h.listedIssuerFault(c)
		return fault != nil, fault
	case strings.Contains(err.Error(), notCAText) && !isSelfIssued(c):
		return true, notCA(fmt.Sprintf("the trusted certificate %q", issuer), "the trust store")
	case strings.Contains(err.Error(), insecureKeyText):
		return true, hinted(linkerr.CertInvalid, "the broker needs a certificate from a CA with a stronger key",
			"the key of the trusted CA %q is too short", issuer)
	default:
		return true, hinted(linkerr.UnknownCA,
			"the CA may have been recreated: put its current certificate in the trust store",
			"the trust store has a certificate named %q, but its key did not sign the broker's chain", issuer)
	}
}

// listedIssuerFault searches the trust store for an issuer of c that crypto/x509 skips without reporting why.
func (h *Handshake) listedIssuerFault(c *x509.Certificate) *linkerr.Error {
	for _, trusted := range h.trusted {
		sameName := bytes.Equal(trusted.RawSubject, c.RawIssuer)
		switch {
		case sameName && trusted.PublicKey == nil:
			return hinted(linkerr.CertInvalid,
				"the broker needs a certificate from a CA whose key is RSA, ECDSA or Ed25519",
				"the trusted CA %q has a type of key that Go cannot use, such as RSA-PSS or Ed448", subjectOf(trusted))
		case !sameName && len(c.AuthorityKeyId) > 0 && bytes.Equal(trusted.SubjectKeyId, c.AuthorityKeyId):
			return hinted(linkerr.UnknownCA,
				"the CA was reissued under another name: "+
					"put the certificate with the issuer's exact name in the trust store",
				"the issuer is %q, and the trust store has its key under a name "+
					"that is spelled or encoded differently, %q",
				distinguishedName(c.RawIssuer), subjectOf(trusted))
		}
	}
	return nil
}
