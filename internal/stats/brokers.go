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
	// A cluster's metadata chooses the addresses that a client dials. Real ones have under 100 bytes.
	mostBrokers, longestAddr = 256, 300
	otherBrokers             = "other"
	// certificateMemory is how long a broker's certificate counts after its last link. Clients close idle links.
	certificateMemory = time.Hour
)

// brokerName returns the key under which the failures of a dialled address count, and gives that key its zero.
func brokerName(addr string, failures map[string]uint64) string {
	name := text.Printable(addr)
	if _, known := failures[name]; !known && (len(failures) >= mostBrokers || len(name) > longestAddr) {
		name = otherBrokers
	}
	failures[name] += 0
	return name
}

// certificates has the certificate that limits each address's latest handshake. The recorder's lock guards it.
type certificates map[string]*certificate

type certificate struct {
	observe.Certificate
	links     int
	releaseAt time.Time // once links is zero
}

// hold notes a link that is ready. It reports false if the link has no verified chain.
func (all certificates) hold(addr string, state *tls.ConnectionState) bool {
	if state == nil || len(state.VerifiedChains) == 0 {
		return false
	}
	if all[addr] == nil {
		all[addr] = &certificate{}
	}
	limiting := tlsconf.LimitingCertificate(state.VerifiedChains)
	if c := all[addr]; !c.NotAfter.Equal(limiting.NotAfter) {
		c.Certificate = observe.Certificate{Addr: text.Printable(addr), Subject: text.Printable(limiting.Subject.String()), NotAfter: limiting.NotAfter}
	}
	all[addr].links++
	return true
}

// release notes the end of a link for which hold has reported true.
func (all certificates) release(addr string, now time.Time) {
	c := all[addr]
	if c.links, c.releaseAt = c.links-1, now.Add(certificateMemory); c.links == 0 && len(all) > mostBrokers {
		delete(all, addr)
	}
}

// first returns the certificate that ends first, or the zero Certificate.
func (all certificates) first(now time.Time) (first observe.Certificate) {
	maps.DeleteFunc(all, func(_ string, c *certificate) bool { return c.links == 0 && now.After(c.releaseAt) })
	for _, c := range all {
		if first.NotAfter.IsZero() || c.NotAfter.Before(first.NotAfter) || c.NotAfter.Equal(first.NotAfter) && c.Addr < first.Addr {
			first = c.Certificate
		}
	}
	return first
}
