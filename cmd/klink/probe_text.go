package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/klink/klink"
	"github.com/klink/klink/internal/text"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/probe"
)

// probePrinter writes a report for people.
type probePrinter struct {
	printer
	palette
}

func newProbePrinter(out io.Writer) probePrinter { return probePrinter{printer{out}, paletteFor(out)} }

func (p probePrinter) report(config klink.Config, report probe.Report) {
	p.line("Probing with %s%s.", config.Protocol(), viaPhrase(config))
	p.warnings(report.Warnings)
	failed := 0
	for _, link := range report.Links {
		p.link(link)
		if link.Failure != nil {
			failed++
		}
	}
	p.line("")
	if report.Failure == nil {
		p.verdict(nil, fmt.Sprintf("%s checked", plural(len(report.Links), "link")))
		return
	}
	p.verdict(report.Failure, fmt.Sprintf("%d of %s, first by %s", failed, plural(len(report.Links), "link"), report.Failure.Cause))
}

func (p probePrinter) warnings(warnings []string) {
	for _, warning := range warnings {
		p.painted(yellow, "warning", " "+warning)
	}
}

func (p probePrinter) verdict(failure *linkerr.Error, rest string) {
	if failure == nil {
		p.painted(green, "ok", "      "+rest)
	} else {
		p.painted(red, "FAILED", "  "+rest)
	}
}

// painted writes a line that starts with a word of our own in colour.
func (p probePrinter) painted(colour colour, word, rest string) {
	_, _ = fmt.Fprintln(p, p.paint(colour, word)+text.Printable(rest)) // There is nowhere to report that the output is gone.
}

func (p probePrinter) link(link probe.Link) {
	var roles []string
	if link.Bootstrap {
		roles = append(roles, "bootstrap")
	}
	if link.Advertised {
		roles = append(roles, fmt.Sprint("advertised by broker ", link.NodeID))
	}
	p.line("")
	p.verdict(link.Failure, fmt.Sprintf("%s (%s)", link.Addr, strings.Join(roles, ", ")))
	for i, timing := range link.Timings {
		found := stageFindings(link, timing.Stage)
		if link.Failure != nil && link.Renewal != probe.RenewalFailed && i == len(link.Timings)-1 {
			found = slices.Insert(found, 0, "failed")
		}
		p.stage(string(timing.Stage), timing.Duration, found)
	}
	p.renewal(link)
	if link.Failure == nil {
		return
	}
	p.row("cause", fmt.Sprintf("%s, at the %s stage", link.Failure.Cause, link.Failure.Stage))
	p.row("detail", detail(link.Failure))
	if link.Listener != nil {
		p.row("speaks", describeListener(link.Listener))
	}
	p.row("hint", link.Failure.Hint)
	label := "set"
	for _, change := range link.Changes {
		p.line("  %-6s  %s=%s", label, change.Key, change.Value)
		label = ""
	}
}

func (p probePrinter) renewal(link probe.Link) {
	switch link.Renewal {
	case probe.Renewed:
		p.stage("renew", link.Peer.SASL.LastRenewal, []string{"the session was renewed on the same link"})
	case probe.RenewalFailed:
		p.row("renew", "failed")
	case probe.RenewalNoEnd:
		p.row("renew", "not tried: the session has no end, so the broker takes no renewal; connections.max.reauth.ms gives it one")
	case probe.RenewalNoSASL:
		p.row("renew", "not tried: the link has no SASL, and so no session")
	}
}

func stageFindings(link probe.Link, stage linkerr.Stage) (found []string) {
	switch peer := link.Peer; {
	case stage == linkerr.StageDNS && len(link.Resolved) > 0:
		found = append(found, strings.Join(addresses(link), ", "))
	case stage == linkerr.StageTCP && peer.Remote.IsValid():
		found = append(found, fmt.Sprintf("%v, from %v", peer.Remote, peer.Local))
	case stage == linkerr.StageTLS:
		return tlsFindings(peer.TLS)
	case stage == linkerr.StageSASL && len(peer.SASL.Offered) > 0:
		found = append(found, peer.SASL.Mechanism, "offered: "+strings.Join(peer.SASL.Offered, ", "))
		if peer.SASL.Lifetime > 0 {
			found[0] += fmt.Sprint(", the session lasts ", peer.SASL.Lifetime)
		} else if link.Failure == nil {
			found[0] += ", the session has no end"
		}
	case stage == linkerr.StageData && link.Cluster != nil:
		found = append(found, fmt.Sprintf("metadata: %s in cluster %q", plural(link.Cluster.Brokers, "broker"), link.Cluster.ID))
	}
	return found
}

func tlsFindings(state *tls.ConnectionState) (found []string) {
	if negotiated(state) {
		found = append(found, tls.VersionName(state.Version)+", "+tls.CipherSuiteName(state.CipherSuite))
	}
	certificates := chain(state)
	for i, certificate := range certificates {
		role, age := "signed by", plural(daysLeft(certificate), "day")+" left"
		if i == 0 {
			role = "certificate"
		}
		if daysLeft(certificate) < 0 {
			age = "expired on " + certificate.NotAfter.Format(time.DateOnly)
		}
		found = append(found, fmt.Sprintf("%s %s, %s", role, certificate.Subject, age))
		if i == 0 && len(names(certificate)) > 0 {
			found = append(found, "names: "+strings.Join(names(certificate), ", "))
		}
		if issuer := certificate.Issuer.String(); i == len(certificates)-1 && issuer != certificate.Subject.String() {
			found = append(found, "signed by "+issuer)
		}
	}
	return found
}

func describeListener(listener *probe.Listener) string {
	var facts []string
	if listener.Protocol != "" {
		facts = append(facts, listener.Protocol)
	}
	if listener.TLS != nil {
		facts = append(facts, tls.VersionName(listener.TLS.Version))
	} else if listener.Protocol == "" {
		facts = append(facts, "Kafka without TLS")
	}
	if listener.ClientCertRequired {
		facts = append(facts, "wants a client certificate")
	}
	if len(listener.Mechanisms) > 0 {
		facts = append(facts, "offers "+strings.Join(listener.Mechanisms, ", "))
	}
	return strings.Join(facts, "; ")
}

func detail(failure *linkerr.Error) string {
	if failure.Err == nil {
		return string(failure.Cause)
	}
	return failure.Err.Error()
}

func addresses(link probe.Link) []string {
	return mapped(link.Resolved, func(addr netip.AddrPort) string { return addr.Addr().String() })
}

func negotiated(state *tls.ConnectionState) bool { return state != nil && state.CipherSuite != 0 }

// chain is the one that was verified, with its root, or else the one that the peer showed.
func chain(state *tls.ConnectionState) []*x509.Certificate {
	switch {
	case state == nil:
		return nil
	case len(state.VerifiedChains) > 0:
		return state.VerifiedChains[0]
	default:
		return state.PeerCertificates
	}
}

func names(certificate *x509.Certificate) []string {
	return slices.Concat(certificate.DNSNames, mapped(certificate.IPAddresses, net.IP.String))
}
