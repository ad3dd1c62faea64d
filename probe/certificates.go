package probe

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/klink/klink/certs"
)

// warningDays is how long before its expiry a certificate gets a warning. It is short enough that a certificate
// which is renewed on schedule gets none.
const warningDays = 14

// Certificate is the summary of an X.509 certificate in a report.
type Certificate struct {
	Subject, Issuer string
	// Names are its DNS names and IP addresses.
	Names    []string
	NotAfter time.Time
	// DaysLeft is rounded down, so it is negative from the moment of expiry.
	DaysLeft int
}

func newCertificate(c *x509.Certificate) Certificate {
	const day = 24 * 60 * 60
	return Certificate{
		Subject: c.Subject.String(), Issuer: c.Issuer.String(),
		Names:    slices.Concat(c.DNSNames, mapped(c.IPAddresses, net.IP.String)),
		NotAfter: c.NotAfter.UTC(), DaysLeft: int(math.Floor(float64(c.NotAfter.Unix()-time.Now().Unix()) / day)),
	}
}

// Chain returns the broker's certificates, leaf first. If chains were verified, it returns the one that stays valid
// longest, including its root. Otherwise it returns the chain that the peer presented.
func (l Link) Chain() []Certificate {
	state := l.Peer.TLS
	if state == nil {
		return nil
	}
	chain := state.PeerCertificates
	if len(state.VerifiedChains) > 0 {
		chain = slices.MaxFunc(state.VerifiedChains, func(a, b []*x509.Certificate) int {
			return endOf(a).Compare(endOf(b))
		})
	}
	return mapped(chain, newCertificate)
}

func endOf(chain []*x509.Certificate) time.Time {
	return slices.MinFunc(chain, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
}

// expiry returns a sentence that says when the certificate expires. The sentence starts with the words in whose.
func (c Certificate) expiry(whose string) string {
	verb := "expires"
	if c.DaysLeft < 0 {
		verb = "expired"
	}
	return fmt.Sprintf("%s %q %s on %s", whose, c.Subject, verb, c.NotAfter.Format(time.DateOnly))
}

func expiryWarnings(whose string, certificates []Certificate) (warnings []string) {
	for _, certificate := range certificates {
		if certificate.DaysLeft < warningDays {
			warnings = append(warnings, certificate.expiry(whose))
		}
	}
	return warnings
}

// identities finds the client certificates that a probe's links have.
type identities struct {
	stores *certs.Stores
	fixed  []tls.Certificate
	// supplied is the latest result of GetClientCertificate. A handshake's goroutine sets it.
	supplied atomic.Pointer[tls.Certificate]
}

// watch arranges to learn which certificates config uses. It changes config, which must be the probe's own copy.
func (i *identities) watch(config *tls.Config, stores *certs.Stores) {
	i.stores = stores
	fetch := config.GetClientCertificate
	if fetch == nil {
		i.fixed = config.Certificates
		return
	}
	config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		identity, err := fetch(request)
		if err == nil && identity != nil && len(identity.Certificate) > 0 {
			i.supplied.Store(identity)
		}
		return identity, err
	}
}

func (i *identities) held() []tls.Certificate {
	if i.stores != nil {
		// The stores may hold only CAs. After a failed reload, they still return the material that the links used.
		if material, _ := i.stores.Current(); len(material.Identities) > 0 {
			return material.Identities
		}
	}
	if supplied := i.supplied.Load(); supplied != nil {
		return []tls.Certificate{*supplied}
	}
	return i.fixed
}

func (i *identities) certificates() (all []Certificate) {
	for _, identity := range i.held() {
		for _, der := range identity.Certificate {
			// Skip a certificate that cannot be parsed. The handshake reports it.
			if certificate, err := x509.ParseCertificate(der); err == nil {
				all = append(all, newCertificate(certificate))
			}
		}
	}
	return all
}
