package tlsconf

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/crypto/ocsp"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/linkerr"
)

var nameConstraints = asn1.ObjectIdentifier{2, 5, 29, 30}

// verifyServer adds our own checks to a client's config. They run in VerifyConnection, which a resumed
// handshake calls too.
func (h *Handshake) verifyServer() {
	config, names := h.config, h.names
	verifyConnection, verifyChains := config.VerifyConnection, config.VerifyPeerCertificate
	// crypto/tls cannot relax only its name check. To relax it, we turn off all its checks and verify the chain here.
	manual := !config.InsecureSkipVerify &&
		(names == certs.AnyName || names == certs.CommonNameToo && config.RootCAs != nil)
	if manual {
		config.InsecureSkipVerify, config.VerifyPeerCertificate = true, nil
	}
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if manual {
			var err error
			if h.chains, err = h.verifyManually(state.PeerCertificates, names); err != nil {
				return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
			}
			state.VerifiedChains = h.chains
		}
		if err := h.checkStaple(state); err != nil {
			return err
		}
		if manual && verifyChains != nil {
			if err := verifyChains(rawChain(state.PeerCertificates), state.VerifiedChains); err != nil {
				return err
			}
		}
		if verifyConnection != nil {
			return verifyConnection(state)
		}
		return nil
	}
}

// verifyManually verifies the server's chain as crypto/tls would, but checks the host name as names says.
func (h *Handshake) verifyManually(shown []*x509.Certificate, names certs.NameCheck) ([][]*x509.Certificate, error) {
	options := x509.VerifyOptions{
		Roots:         h.config.RootCAs,
		Intermediates: x509.NewCertPool(),
		KeyUsages:     []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		CurrentTime:   h.now(),
	}
	leaf, host := shown[0], h.config.ServerName
	for _, intermediate := range shown[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	chains, err := leaf.Verify(options)
	if err != nil || names == certs.AnyName {
		return chains, err
	}
	mismatch := leaf.VerifyHostname(host)
	if mismatch == nil {
		return chains, nil
	}
	// A CA's name constraints apply only to alternative names, so accepting a CN could bypass them.
	chains = slices.DeleteFunc(chains, hasNameConstraints)
	if len(chains) == 0 || !commonNameMatches(leaf, host) {
		return nil, mismatch
	}
	h.warn(fmt.Sprintf("the certificate names %s only in its CN, which many clients refuse: reissue it with a DNS SAN",
		host))
	return chains, nil
}

func commonNameMatches(leaf *x509.Certificate, host string) bool {
	if _, err := netip.ParseAddr(host); err == nil || len(leaf.DNSNames) > 0 {
		return false
	}
	standIn := x509.Certificate{DNSNames: []string{leaf.Subject.CommonName}}
	return standIn.VerifyHostname(host) == nil
}

func hasNameConstraints(chain []*x509.Certificate) bool {
	return slices.ContainsFunc(chain, func(certificate *x509.Certificate) bool {
		return slices.ContainsFunc(certificate.Extensions, func(e pkix.Extension) bool {
			return e.Id.Equal(nameConstraints)
		})
	})
}

func rawChain(chain []*x509.Certificate) [][]byte {
	raw := make([][]byte, len(chain))
	for i, certificate := range chain {
		raw[i] = certificate.Raw
	}
	return raw
}

// checkStaple refuses a certificate if its stapled OCSP response says that it is revoked. An invalid response gives
// only a warning: it proves nothing, and the server could have sent none at all.
func (h *Handshake) checkStaple(state tls.ConnectionState) error {
	if len(state.OCSPResponse) == 0 || len(state.VerifiedChains) == 0 {
		return nil
	}
	chain := state.VerifiedChains[0]
	var issuer *x509.Certificate // unknown if the leaf itself is trusted
	if len(chain) > 1 {
		issuer = chain[1]
	}
	staple, err := parseStaple(state.OCSPResponse, chain[0], issuer)
	if err != nil {
		h.warn("the stapled OCSP response was ignored: " + err.Error())
		return nil
	}
	if staple.Status != ocsp.Revoked {
		return nil
	}
	failure := linkerr.Errorf(linkerr.CertInvalid,
		"the stapled OCSP response says that the certificate was revoked on %s", staple.RevokedAt.Format(time.DateOnly))
	failure.Hint = "the broker needs a new certificate"
	return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: failure}
}

// parseStaple parses and verifies an OCSP response. It also accepts a response that includes the issuer's own
// certificate, as OpenSSL's responses do. Package ocsp mistakes that certificate for a delegated responder's, and
// refuses it unless the issuer is a root.
func parseStaple(der []byte, leaf, issuer *x509.Certificate) (*ocsp.Response, error) {
	staple, err := ocsp.ParseResponseForCert(der, leaf, nil)
	if err != nil || issuer == nil || staple.CheckSignatureFrom(issuer) == nil {
		return staple, err
	}
	return ocsp.ParseResponseForCert(der, leaf, issuer)
}
