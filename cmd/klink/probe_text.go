package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/klink/klink"
	"github.com/klink/klink/channel"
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
	for _, certificate := range report.ClientCertificates {
		p.line("Our key store has %s, %s.", certificate.Subject, timeLeft(certificate))
	}
	p.warnings(report.Warnings)
	failed := 0
	for _, link := range report.Links {
		p.link(link)
		if link.Failure != nil {
			failed++
		}
	}
	p.line("")
	links := plural(len(report.Links), "link")
	switch failure := report.Failure; {
	case failure == nil && failed == 0:
		p.verdict(nil, links+" checked")
	case failure == nil:
		p.verdict(nil, fmt.Sprintf("%d of %s failed, which --require allows", failed, links))
	case failure.Addr == "":
		p.verdict(failure, fmt.Sprintf("%s checked, and the policy is not met", links))
		p.row("cause", string(failure.Cause))
		p.row("detail", detail(failure))
		p.row("hint", failure.Hint)
	default:
		p.verdict(failure, fmt.Sprintf("%d of %s, first by %s", failed, links, failure.Cause))
	}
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

// painted writes a line that starts with a coloured word. The word is not escaped, so it must not come from a peer.
func (p probePrinter) painted(colour colour, word, rest string) {
	// There is nowhere to report a write error.
	_, _ = fmt.Fprintln(p, p.paint(colour, word)+text.Printable(rest))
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
		if i == failedStage(link) {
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

// failedStage returns the index of the timing to mark as failed, or -1.
func failedStage(link probe.Link) int {
	switch {
	case link.Failure == nil || link.Renewal == probe.RenewalFailed:
		return -1
	case link.Cluster != nil: // The link passed every stage, and failed a check of what it found.
		return slices.IndexFunc(link.Timings, func(timing channel.Timing) bool {
			return timing.Stage == link.Failure.Stage
		})
	default:
		return len(link.Timings) - 1
	}
}

func (p probePrinter) renewal(link probe.Link) {
	switch link.Renewal {
	case probe.Renewed:
		p.stage("renew", link.Peer.SASL.LastRenewal, []string{"the session was renewed on the same link"})
	case probe.RenewalFailed:
		p.row("renew", "failed")
	case probe.RenewalNoEnd:
		p.row("renew",
			"not tried: the session has no end, so the broker takes no renewal; connections.max.reauth.ms gives it one")
	case probe.RenewalNoSASL:
		p.row("renew", "not tried: the link has no SASL, and so no session")
	}
}

func stageFindings(link probe.Link, stage linkerr.Stage) (found []string) {
	switch peer := link.Peer; {
	case stage == linkerr.StageDNS && len(link.Resolved) > 0:
		var addresses []string
		for _, addr := range link.Resolved {
			addresses = append(addresses, addr.Addr().String())
		}
		found = append(found, strings.Join(addresses, ", "))
	case stage == linkerr.StageTCP && peer.Remote.IsValid():
		found = append(found, fmt.Sprintf("%v, from %v", peer.Remote, peer.Local))
	case stage == linkerr.StageTLS:
		return tlsFindings(link)
	case stage == linkerr.StageSASL && len(peer.SASL.Offered) > 0:
		found = append(found, peer.SASL.Mechanism, "offered: "+strings.Join(peer.SASL.Offered, ", "))
		if peer.SASL.Lifetime > 0 {
			found[0] += fmt.Sprint(", the session lasts ", peer.SASL.Lifetime)
		} else if link.Failure == nil {
			found[0] += ", the session has no end"
		}
	case stage == linkerr.StageData && link.Cluster != nil:
		found = append(found,
			fmt.Sprintf("metadata: %s in cluster %q", plural(link.Cluster.Brokers, "broker"), link.Cluster.ID))
		switch link.BrokerCheck {
		case probe.BrokerConfirmed:
			found = append(found, "the broker is the one advertised at this address")
		case probe.BrokerUnconfirmed:
			found = append(found,
				"not confirmed: the broker did not tell whether it is the one advertised at this address")
		case probe.BrokerWrong: // The failure says so.
		}
	}
	return found
}

func tlsFindings(link probe.Link) (found []string) {
	if state := link.Peer.TLS; state != nil && state.CipherSuite != 0 {
		found = append(found, tls.VersionName(state.Version)+", "+tls.CipherSuiteName(state.CipherSuite))
	}
	chain := link.Chain()
	for i, certificate := range chain {
		role := "signed by"
		if i == 0 {
			role = "certificate"
		}
		found = append(found, fmt.Sprintf("%s %s, %s", role, certificate.Subject, timeLeft(certificate)))
		if i == 0 && len(certificate.Names) > 0 {
			found = append(found, "names: "+strings.Join(certificate.Names, ", "))
		}
		if i == len(chain)-1 && certificate.Issuer != certificate.Subject {
			found = append(found, "signed by "+certificate.Issuer)
		}
	}
	return found
}

func timeLeft(certificate probe.Certificate) string {
	if certificate.DaysLeft < 0 {
		return "expired on " + certificate.NotAfter.Format(time.DateOnly)
	}
	return plural(certificate.DaysLeft, "day") + " left"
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
