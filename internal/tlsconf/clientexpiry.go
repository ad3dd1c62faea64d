package tlsconf

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
	"time"

	"github.com/klink/klink/linkerr"
)

// ClientExpiry is when a server's link must end, because its client's certificate stops being valid.
type ClientExpiry struct {
	// At is a time on the system's clock, even if tls.Config.Time gives the handshake another clock.
	At          time.Time
	certificate *x509.Certificate
}

// ClientExpiry returns the expiry of the client's chain after a successful handshake, full or resumed. It returns nil
// on a client, and if the client sent no certificate. It calls tls.Config.Time, which is the user's code, so it must
// not run on the goroutine that polls.
func (h *Handshake) ClientExpiry(conn *tls.Conn) *ClientExpiry {
	if !h.server {
		return nil
	}
	state := conn.ConnectionState()
	if len(state.PeerCertificates) == 0 {
		return nil
	}
	certificate, now, skew := state.PeerCertificates[0], time.Now(), time.Duration(0)
	if h.clock != nil {
		skew = h.clock().Sub(now)
	}
	if len(state.VerifiedChains) > 0 {
		certificate = LimitingCertificate(state.VerifiedChains)
	} else if certificate.NotAfter.Before(now.Add(skew)) {
		return nil // The settings accepted an expired certificate, so they do not enforce its dates.
	}
	return &ClientExpiry{At: certificate.NotAfter.Add(-skew), certificate: certificate}
}

// LimitingCertificate returns the certificate after whose expiry none of chains is valid. A chain is valid until its
// first certificate expires. A cross-signed CA gives several chains, and one valid chain is enough.
func LimitingCertificate(chains [][]*x509.Certificate) *x509.Certificate {
	byEnd := func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }
	firsts := make([]*x509.Certificate, len(chains))
	for i, chain := range chains {
		firsts[i] = slices.MinFunc(chain, byEnd)
	}
	return slices.MaxFunc(firsts, byEnd)
}

// Check returns an error if now is At or later. It returns nil if e is nil.
func (e *ClientExpiry) Check(now time.Time) error {
	if e == nil || now.Before(e.At) {
		return nil
	}
	failure := linkerr.Errorf(linkerr.CertExpired, "the certificate %.200q in the client's chain expired at %s",
		distinguishedName(e.certificate.RawSubject), e.certificate.NotAfter.Format(time.RFC3339))
	failure.Hint = "the client must connect again, with a chain that is in date"
	return failure
}
