package tlsconf

import (
	"crypto/x509"
	"fmt"

	"github.com/klink/klink/linkerr"
)

// explainRefusal says why a server that asked for a certificate has refused this client.
func (h *Handshake) explainRefusal(answer error) *linkerr.Error {
	fault := h.ownFault()
	if fault == nil {
		return h.request.explain(answer)
	}
	fault.Err = fmt.Errorf("the listener refused our certificate: %w: %w", fault.Err, answer)
	return fault
}

// ownFault returns what is wrong with the chain that this client sent, or nil if it finds no fault.
func (h *Handshake) ownFault() *linkerr.Error {
	const cause = linkerr.ClientCertRefused
	for i, der := range h.ownChain[:min(len(h.ownChain), maxExamined)] {
		c, err := x509.ParseCertificate(der)
		if err != nil || i > 0 && isSelfIssued(c) { // The server has its own copy of a root.
			continue
		}
		name := fmt.Sprintf("%q", subjectOf(c))
		if i > 0 {
			name = "its CA " + name
		}
		switch dates := outOfDate(c, h.now()); {
		case dates != "":
			return hinted(cause, "put a certificate that is in date in our key store, or correct this machine's clock",
				"%s %s", name, dates)
		case excludesUsage(c, x509.ExtKeyUsageClientAuth):
			return hinted(cause,
				"have it reissued with the extended key usage clientAuth, and put that in our key store",
				"%s is not for clients, as its extended key usage lacks clientAuth", name)
		case i == 0 && c.KeyUsage != 0 && c.KeyUsage&x509.KeyUsageDigitalSignature == 0:
			return hinted(cause, "have it reissued with the key usage digitalSignature, and put that in our key store",
				"%s may not sign, as its key usage lacks digitalSignature", name)
		}
	}
	return nil
}
