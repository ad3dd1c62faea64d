package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"math"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/klink/klink/internal/text"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/probe"
)

// peerText is a string that may come from a peer. JSON alone would let DEL and the C1 controls reach a terminal.
type peerText string

//nolint:unparam // encoding.TextMarshaler has the error.
func (t peerText) MarshalText() ([]byte, error) { return []byte(text.Printable(string(t))), nil }

type jsonVerdict struct {
	OK      bool     `json:"ok"`
	Stage   string   `json:"stage"`
	Cause   string   `json:"cause"`
	Message peerText `json:"message"`
	Hint    peerText `json:"hint"`
}

type jsonReport struct {
	jsonVerdict
	Warnings []peerText `json:"warnings"`
	Links    []jsonLink `json:"links"`
}

type jsonLink struct {
	Address peerText `json:"address"`
	jsonVerdict
	Bootstrap bool                `json:"bootstrap"`
	NodeID    *int32              `json:"node_id,omitempty"`
	DNS       *jsonDNS            `json:"dns,omitempty"`
	TCP       *jsonTCP            `json:"tcp,omitempty"`
	TLS       *jsonTLS            `json:"tls,omitempty"`
	SASL      *jsonSASL           `json:"sasl,omitempty"`
	Renewal   *jsonRenewal        `json:"renewal,omitempty"`
	Data      *jsonData           `json:"data,omitempty"`
	Listener  *jsonListener       `json:"listener,omitempty"`
	Changes   map[string]peerText `json:"changes,omitempty"`
}

type jsonDNS struct {
	Millis    float64    `json:"ms"`
	Addresses []peerText `json:"addresses"`
}

type jsonTCP struct {
	Millis float64        `json:"ms"`
	Local  netip.AddrPort `json:"local,omitzero"`
	Remote netip.AddrPort `json:"remote,omitzero"`
}

type jsonTLS struct {
	Millis  float64           `json:"ms"`
	Version string            `json:"version,omitempty"`
	Cipher  string            `json:"cipher,omitempty"`
	Chain   []jsonCertificate `json:"chain,omitempty"`
}

type jsonCertificate struct {
	Subject  peerText   `json:"subject"`
	Issuer   peerText   `json:"issuer"`
	Names    []peerText `json:"names"`
	NotAfter time.Time  `json:"not_after"`
	DaysLeft int        `json:"days_left"`
}

type jsonSASL struct {
	Millis         float64    `json:"ms"`
	Mechanism      peerText   `json:"mechanism"`
	Offered        []peerText `json:"offered"`
	LifetimeMillis int64      `json:"lifetime_ms"`
}

type jsonRenewal struct {
	Outcome probe.Renewal `json:"outcome"`
	Millis  float64       `json:"ms"`
}

type jsonData struct {
	Millis    float64  `json:"ms"`
	ClusterID peerText `json:"cluster_id,omitempty"`
	Brokers   *int     `json:"brokers,omitempty"`
}

type jsonListener struct {
	Protocol           string     `json:"protocol"`
	TLSVersion         string     `json:"tls_version,omitempty"`
	ClientCertRequired bool       `json:"client_cert_required"`
	Mechanisms         []peerText `json:"mechanisms"`
}

// asksForJSON reads the arguments itself, since cobra stops at the first that is wrong.
func asksForJSON(args []string) (asked bool) {
	for _, arg := range args {
		if name, value, hasValue := strings.Cut(arg, "="); name == "--json" {
			on, err := strconv.ParseBool(value)
			asked = !hasValue || on || err != nil
		}
	}
	return asked
}

func writeJSON(out io.Writer, report jsonReport) {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(report) // There is nowhere to report that the output is gone.
}

func usageReport(err error, command *cobra.Command) jsonReport {
	wrong := linkerr.New(linkerr.Config, err).At("", linkerr.StageConfig)
	wrong.Hint = "run '" + command.CommandPath() + " --help' for usage"
	return newJSONReport(probe.Report{Failure: wrong})
}

func newJSONReport(report probe.Report) jsonReport {
	return jsonReport{newJSONVerdict(report.Failure), peerTexts(report.Warnings), mapped(report.Links, newJSONLink)}
}

func newJSONVerdict(failure *linkerr.Error) jsonVerdict {
	if failure == nil {
		return jsonVerdict{OK: true}
	}
	message := detail(failure)
	if failure.Addr != "" {
		message = failure.Addr + ": " + message
	}
	return jsonVerdict{Stage: string(failure.Stage), Cause: string(failure.Cause), Message: peerText(message), Hint: peerText(failure.Hint)}
}

func newJSONLink(link probe.Link) jsonLink {
	out := jsonLink{Address: peerText(link.Addr), jsonVerdict: newJSONVerdict(link.Failure), Bootstrap: link.Bootstrap, Changes: map[string]peerText{}}
	if link.Advertised {
		out.NodeID = &link.NodeID
	}
	for _, timing := range link.Timings {
		out.addStage(link, timing.Stage, inMillis(timing.Duration))
	}
	if link.Renewal != "" {
		out.Renewal = &jsonRenewal{Outcome: link.Renewal}
	}
	if link.Renewal == probe.Renewed {
		out.Renewal.Millis = inMillis(link.Peer.SASL.LastRenewal)
	}
	if listener := link.Listener; listener != nil {
		out.Listener = &jsonListener{Protocol: listener.Protocol, ClientCertRequired: listener.ClientCertRequired, Mechanisms: peerTexts(listener.Mechanisms)}
		if listener.TLS != nil {
			out.Listener.TLSVersion = tls.VersionName(listener.TLS.Version)
		}
	}
	for _, change := range link.Changes {
		out.Changes[change.Key] = peerText(change.Value)
	}
	return out
}

func (out *jsonLink) addStage(link probe.Link, stage linkerr.Stage, millis float64) {
	switch peer := link.Peer; stage {
	case linkerr.StageDNS:
		out.DNS = &jsonDNS{millis, peerTexts(addresses(link))}
	case linkerr.StageTCP:
		out.TCP = &jsonTCP{millis, peer.Local, peer.Remote}
	case linkerr.StageTLS:
		out.TLS = &jsonTLS{Millis: millis, Chain: mapped(chain(peer.TLS), newJSONCertificate)}
		if negotiated(peer.TLS) {
			out.TLS.Version, out.TLS.Cipher = tls.VersionName(peer.TLS.Version), tls.CipherSuiteName(peer.TLS.CipherSuite)
		}
	case linkerr.StageSASL:
		out.SASL = &jsonSASL{millis, peerText(peer.SASL.Mechanism), peerTexts(peer.SASL.Offered), peer.SASL.Lifetime.Milliseconds()}
	case linkerr.StageData:
		out.Data = &jsonData{Millis: millis}
		if link.Cluster != nil {
			out.Data.ClusterID, out.Data.Brokers = peerText(link.Cluster.ID), &link.Cluster.Brokers
		}
	}
}

func inMillis(took time.Duration) float64 { return float64(took.Microseconds()) / 1000 }

func newJSONCertificate(c *x509.Certificate) jsonCertificate {
	return jsonCertificate{peerText(c.Subject.String()), peerText(c.Issuer.String()), peerTexts(names(c)), c.NotAfter.UTC(), daysLeft(c)}
}

// daysLeft rounds down, so it is negative from the moment of expiry.
func daysLeft(certificate *x509.Certificate) int {
	const day = 24 * 60 * 60
	return int(math.Floor(float64(certificate.NotAfter.Unix()-time.Now().Unix()) / day))
}

func peerTexts(all []string) []peerText {
	return mapped(all, func(s string) peerText { return peerText(s) })
}

// mapped is never nil, which JSON would show as null.
func mapped[In, Out any](all []In, convert func(In) Out) []Out {
	converted := make([]Out, len(all))
	for i, one := range all {
		converted[i] = convert(one)
	}
	return converted
}
