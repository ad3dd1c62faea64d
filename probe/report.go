package probe

import (
	"crypto/tls"
	"net/netip"
	"slices"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/text"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// Report is what a probe found. Except in errors and warnings, text from a peer is not escaped, so escape it before you
// show it. [Report.MarshalJSON] does that.
type Report struct {
	// Failure is nil if the probe passes, which by default means that every link works. Otherwise it is the first
	// failure that [Options.Require] does not allow. Its Addr is empty if no single link is at fault.
	Failure *linkerr.Error
	// Warnings are those of the settings and of the links, one printable line each.
	Warnings []string
	// ClientCertificates are the certificates in the client's key store, each followed by the rest of its chain.
	ClientCertificates []Certificate
	// Links has the bootstrap servers in the order given, then the other brokers by node id.
	Links []Link
}

// Err returns Failure as an error, which is nil if the probe passes.
func (r Report) Err() error {
	if r.Failure == nil {
		return nil
	}
	return r.Failure
}

// Link is the result for one address.
type Link struct {
	Addr string
	// Bootstrap and Advertised say where the address came from. It can be both.
	Bootstrap, Advertised bool
	// NodeID is the id of the broker that advertises the address. It is valid only if Advertised is set.
	NodeID int32
	// Failure is nil if the link works.
	Failure *linkerr.Error

	// Timings has each stage that the link reached. The time of [linkerr.StageData] covers ApiVersions, Metadata and
	// the check of the broker's id. It excludes a successful renewal.
	Timings []channel.Timing
	// Resolved are the addresses that the host name resolved to.
	Resolved []netip.AddrPort
	// Peer has what TCP, TLS and SASL found.
	Peer transport.Peer
	// Renewal is empty unless [Options.Renew] is set and the link became ready.
	Renewal Renewal
	// Cluster is nil if no metadata arrived.
	Cluster *Cluster
	// BrokerCheck is set only if the metadata arrived, and a broker of that cluster advertises the address.
	BrokerCheck BrokerCheck

	// Listener is what the port of a failed link speaks, or nil if that is not known.
	Listener *Listener
	// Changes are the client settings that would fix a failed link, as far as they are known. None of them
	// would break a link that works.
	Changes []Change
}

// Cluster is a broker's answer to a request for metadata.
type Cluster struct {
	// ID is empty if the broker gave none.
	ID string
	// Brokers is how many brokers the metadata lists.
	Brokers int
}

// Listener is what a port speaks.
type Listener struct {
	// Protocol is the listener's security.protocol. It is empty if the probe could not see whether the listener uses
	// SASL, for example because it requires a client certificate.
	Protocol string
	// TLS is nil on a port without TLS. Its chain is not verified.
	TLS *tls.ConnectionState
	// ClientCertRequired reports that the listener refused a connection without a client certificate.
	ClientCertRequired bool
	// Mechanisms are the SASL mechanisms that the listener offers.
	Mechanisms []string
}

// protocols returns the values of security.protocol that the listener may have.
func (l *Listener) protocols() []string {
	if l.Protocol != "" {
		return []string{l.Protocol}
	}
	return []string{transportName(l.TLS), "SASL_" + transportName(l.TLS)}
}

// Change is a setting that the user should change. Key is librdkafka's key if the settings were loaded in that dialect,
// and otherwise Java's. A Value in angle brackets describes what to put there.
type Change struct {
	Key, Value string
}

func (r *run) report() Report {
	report := Report{Warnings: slices.Clone(r.config.Warnings), ClientCertificates: r.identities.certificates()}
	for _, warning := range expiryWarnings("our certificate", report.ClientCertificates) {
		report.Warnings = append(report.Warnings, text.Printable(warning))
	}
	checks := r.inOrder()
	first, working := firstWithClusterID(checks), r.firstWorking(checks)
	// A link that was not allowed to log in only repeats another link's failure, so such failures are listed last.
	var failures, repeated []*linkerr.Error
	for _, c := range checks {
		link := c.result(first, working)
		report.Links = append(report.Links, link)
		report.Warnings = append(report.Warnings, r.warnings(link)...)
		switch {
		case link.Failure == nil:
		case c.loginWithheld:
			repeated = append(repeated, link.Failure)
		default:
			failures = append(failures, link.Failure)
		}
	}
	report.Failure = r.options.verdict(report, append(failures, repeated...))
	return report
}

func (r *run) warnings(link Link) []string {
	warnings := mapped(link.Peer.Warnings, r.inDialect)
	if state := link.Peer.TLS; state != nil && state.HandshakeComplete {
		warnings = append(warnings, expiryWarnings("the certificate", link.Chain())...)
	}
	return mapped(warnings, func(warning string) string { return text.Printable(link.Addr + ": " + warning) })
}
