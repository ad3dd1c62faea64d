package stats

import (
	"crypto/tls"
	"maps"
	"time"

	"github.com/klink/klink/internal/text"
	"github.com/klink/klink/internal/tlsconf"
	"github.com/klink/klink/observe"
)

const (
	// A cluster's metadata chooses the addresses that a client dials, so their number and length are limited. Real
	// addresses have under 100 bytes.
	maxBrokers, maxAddrLength = 256, 300
	otherBrokers              = "other"
	// certificateRetention is how long a broker's certificate is still reported after its last link has ended. Clients
	// close idle links, and the certificate should not vanish from the stats each time.
	certificateRetention = time.Hour
)

// brokerName returns the key in failures for a dialled address. It adds the key with a count of zero if it is new.
func brokerName(addr string, failures map[string]uint64) string {
	name := text.Printable(addr)
	if _, known := failures[name]; !known && (len(failures) >= maxBrokers || len(name) > maxAddrLength) {
		name = otherBrokers
	}
	failures[name] += 0
	return name
}

// certificates has, for each address, the certificate that expires first in its latest handshake. The
// recorder's lock guards it.
type certificates map[string]*certificate

type certificate struct {
	observe.Certificate
	links     int
	releaseAt time.Time // once links is zero
}

// hold records the certificate of a link that has become ready. It reports false if the link has no verified chain.
func (all certificates) hold(addr string, state *tls.ConnectionState) bool {
	if state == nil || len(state.VerifiedChains) == 0 {
		return false
	}
	if all[addr] == nil {
		all[addr] = &certificate{}
	}
	limiting := tlsconf.LimitingCertificate(state.VerifiedChains)
	if c := all[addr]; !c.NotAfter.Equal(limiting.NotAfter) {
		c.Certificate = observe.Certificate{
			Addr: text.Printable(addr), Subject: text.Printable(limiting.Subject.String()), NotAfter: limiting.NotAfter,
		}
	}
	all[addr].links++
	return true
}

// release records the end of a link for which hold has reported true.
func (all certificates) release(addr string, now time.Time) {
	c := all[addr]
	if c.links, c.releaseAt = c.links-1, now.Add(certificateRetention); c.links == 0 && len(all) > maxBrokers {
		delete(all, addr)
	}
}

// first returns the certificate that expires first, or the zero Certificate. It also deletes stale entries.
func (all certificates) first(now time.Time) (first observe.Certificate) {
	maps.DeleteFunc(all, func(_ string, c *certificate) bool { return c.links == 0 && now.After(c.releaseAt) })
	for _, c := range all {
		if first.NotAfter.IsZero() || c.NotAfter.Before(first.NotAfter) ||
			c.NotAfter.Equal(first.NotAfter) && c.Addr < first.Addr {
			first = c.Certificate
		}
	}
	return first
}
