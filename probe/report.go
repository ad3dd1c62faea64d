package probe

import (
	"crypto/tls"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/text"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// expiryNotice is short enough to pass over a certificate that is renewed on schedule.
const expiryNotice = 14 * 24 * time.Hour

// Report is what a probe found. Apart from errors and warnings, it holds a peer's text as it came: escape
// that before you show it.
type Report struct {
	// Failure is the first failure, or nil if every link works.
	Failure *linkerr.Error
	// Warnings are those of the settings and of the links, one printable line each.
	Warnings []string
	// Links has the bootstrap servers in the order given, then the other brokers by node id.
	Links []Link
}

// Err returns Failure as an error, which is nil if every link works.
func (r Report) Err() error {
	if r.Failure == nil {
		return nil
	}
	return r.Failure
}

// Link is what one address showed.
type Link struct {
	Addr string
	// Bootstrap and Advertised say where the address came from. It can be both.
	Bootstrap, Advertised bool
	// NodeID is the broker that the metadata gives for an advertised address.
	NodeID int32
	// Failure is nil if the link works.
	Failure *linkerr.Error

	// Timings has each stage that the link reached. That of [linkerr.StageData] covers two requests,
	// ApiVersions and Metadata, without a renewal that succeeded.
	Timings []channel.Timing
	// Resolved are the addresses that the name has.
	Resolved []netip.AddrPort
	// Peer has what TCP, TLS and SASL found.
	Peer transport.Peer
	// Renewal is empty unless [Options.Renew] is set and the link turned ready.
	Renewal Renewal
	// Cluster is nil until the metadata has come.
	Cluster *Cluster

	// Listener is what the port of a failed link speaks, or nil if that is not known.
	Listener *Listener
	// Changes are the client settings that would mend a failed link, as far as they are known.
	Changes []Change
}

// Cluster is a broker's answer to a request for metadata.
type Cluster struct {
	// ID is empty if the broker gave none.
	ID string
	// Brokers is how many it advertises.
	Brokers int
}

// Listener is what a port speaks.
type Listener struct {
	// Protocol is the listener's security.protocol. It is empty where it could not be seen whether there is a
	// login, as behind a demand for a client certificate.
	Protocol string
	// TLS is nil on a port without TLS. Its chain is not verified.
	TLS *tls.ConnectionState
	// ClientCertRequired reports that the listener turned away a connection without a certificate.
	ClientCertRequired bool
	// Mechanisms are those on offer.
	Mechanisms []string
}

// protocols returns those that the listener may speak.
func (l *Listener) protocols() []string {
	if l.Protocol != "" {
		return []string{l.Protocol}
	}
	return []string{transportName(l.TLS), "SASL_" + transportName(l.TLS)}
}

// Change is a value to set in a Java client.properties. A Value in angle brackets describes what to put there.
type Change struct {
	Key, Value string
}

func (r *run) report() Report {
	report := Report{Warnings: slices.Clone(r.config.Warnings)}
	var secondHand *linkerr.Error
	for _, c := range r.inOrder() {
		link := c.result()
		report.Links = append(report.Links, link)
		for _, warning := range slices.Concat(link.Peer.Warnings, expiryWarnings(link.Peer.TLS)) {
			report.Warnings = append(report.Warnings, text.Printable(link.Addr+": "+warning))
		}
		switch {
		case c.loginWithheld && secondHand == nil:
			secondHand = link.Failure
		case !c.loginWithheld && report.Failure == nil:
			report.Failure = link.Failure
		}
	}
	if report.Failure == nil {
		report.Failure = secondHand
	}
	return report
}

func expiryWarnings(state *tls.ConnectionState) (warnings []string) {
	if state == nil || len(state.VerifiedChains) == 0 {
		return nil
	}
	for _, certificate := range state.VerifiedChains[0] {
		if time.Until(certificate.NotAfter) < expiryNotice {
			warnings = append(warnings, fmt.Sprintf("the certificate %q expires on %s", certificate.Subject, certificate.NotAfter.Format(time.DateOnly)))
		}
	}
	return warnings
}
