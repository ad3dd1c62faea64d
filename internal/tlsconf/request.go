package tlsconf

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/klink/klink/linkerr"
)

// certificateRequest records how this client answered a server's request for a certificate. The server's alert depends
// on its JDK, so the alert alone cannot distinguish a missing certificate from a refused one.
type certificateRequest struct {
	sent bool
	// lateVerdict is set in TLS 1.3, where the server accepts or refuses the certificate after our handshake has ended.
	lateVerdict bool
	// withheld says why none of the certificates that we hold was sent.
	withheld string
}

// choose picks the first certificate that the server can accept, or else none.
func (r *certificateRequest) choose(request *tls.CertificateRequestInfo, held []tls.Certificate) *tls.Certificate {
	var issuers []string
	for i := range held {
		if len(held[i].Certificate) == 0 {
			continue
		}
		if request.SupportsCertificate(&held[i]) == nil || isTrustedItself(request, &held[i]) {
			r.sent = true
			return &held[i]
		}
		if leaf, err := x509.ParseCertificate(held[i].Certificate[0]); err == nil {
			issuers = append(issuers, distinguishedName(leaf.RawIssuer))
		}
	}
	if len(issuers) > 0 {
		wanted := make([]string, len(request.AcceptableCAs))
		for i, name := range request.AcceptableCAs {
			wanted[i] = distinguishedName(name)
		}
		r.withheld = fmt.Sprintf("no certificate that we hold suits the listener: issuers held %s, issuers wanted %s",
			listed(issuers), listed(wanted))
	}
	return &tls.Certificate{}
}

// isTrustedItself reports whether the server lists the certificate's own subject. A broker does so if its trust
// store has that certificate in place of the CA. crypto/tls looks only for the issuers.
func isTrustedItself(request *tls.CertificateRequestInfo, held *tls.Certificate) bool {
	leaf, err := x509.ParseCertificate(held.Certificate[0])
	anyIssuer := *request
	anyIssuer.AcceptableCAs = nil
	return err == nil && anyIssuer.SupportsCertificate(held) == nil &&
		slices.ContainsFunc(request.AcceptableCAs, func(name []byte) bool {
			return slices.Equal(name, leaf.RawSubject)
		})
}

func (r *certificateRequest) explain(alert error) *linkerr.Error {
	switch {
	case r.sent:
		return linkerr.Errorf(linkerr.ClientCertRefused, "the listener refused our certificate: %w", alert)
	case r.withheld != "":
		return linkerr.Errorf(linkerr.ClientCertRefused, "%s: %w", r.withheld, alert)
	default:
		return linkerr.Errorf(linkerr.ClientCertRequired,
			"the listener asked for a certificate, and we have none: %w", alert)
	}
}

// listed quotes the first few names, since a trust store or a certificate can have hundreds.
func listed(names []string) string {
	const most = 8
	quoted := make([]string, min(len(names), most))
	for i := range quoted {
		quoted[i] = strconv.Quote(names[i])
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
