package probe

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"net/netip"
	"time"

	"github.com/klink/klink/internal/text"
	"github.com/klink/klink/linkerr"
)

// MarshalJSON returns the object that "klink probe --json" prints. Control characters in a peer's text become
// visible escapes.
func (r Report) MarshalJSON() ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false) // The caller's encoder decides that.
	err := encoder.Encode(jsonReport{
		jsonVerdict: newJSONVerdict(r.Failure), Warnings: peerTexts(r.Warnings),
		ClientCertificates: mapped(r.ClientCertificates, newJSONCertificate), Links: mapped(r.Links, newJSONLink),
	})
	return bytes.TrimSpace(out.Bytes()), err
}

// peerText is a string that may come from a peer. JSON alone would let DEL and the C1 controls reach a terminal.
type peerText string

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
	Warnings           []peerText        `json:"warnings"`
	ClientCertificates []jsonCertificate `json:"client_certificates,omitempty"`
	Links              []jsonLink        `json:"links"`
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
	Outcome Renewal `json:"outcome"`
	Millis  float64 `json:"ms"`
}

type jsonData struct {
	Millis      float64     `json:"ms"`
	ClusterID   peerText    `json:"cluster_id,omitempty"`
	Brokers     *int        `json:"brokers,omitempty"`
	BrokerCheck BrokerCheck `json:"broker_check,omitempty"`
}

type jsonListener struct {
	Protocol           string     `json:"protocol"`
	TLSVersion         string     `json:"tls_version,omitempty"`
	ClientCertRequired bool       `json:"client_cert_required"`
	Mechanisms         []peerText `json:"mechanisms"`
}

func newJSONVerdict(failure *linkerr.Error) jsonVerdict {
	if failure == nil {
		return jsonVerdict{OK: true}
	}
	message := string(failure.Cause)
	if failure.Err != nil {
		message = failure.Err.Error()
	}
	if failure.Addr != "" {
		message = failure.Addr + ": " + message
	}
	return jsonVerdict{
		Stage: string(failure.Stage), Cause: string(failure.Cause), Message: peerText(message),
		Hint: peerText(failure.Hint),
	}
}

func newJSONLink(link Link) jsonLink {
	out := jsonLink{
		Address: peerText(link.Addr), jsonVerdict: newJSONVerdict(link.Failure), Bootstrap: link.Bootstrap,
		Changes: map[string]peerText{},
	}
	if link.Advertised {
		out.NodeID = &link.NodeID
	}
	for _, timing := range link.Timings {
		out.addStage(link, timing.Stage, inMillis(timing.Duration))
	}
	if link.Renewal != "" {
		out.Renewal = &jsonRenewal{Outcome: link.Renewal}
	}
	if link.Renewal == Renewed {
		out.Renewal.Millis = inMillis(link.Peer.SASL.LastRenewal)
	}
	if listener := link.Listener; listener != nil {
		out.Listener = &jsonListener{
			Protocol: listener.Protocol, ClientCertRequired: listener.ClientCertRequired,
			Mechanisms: peerTexts(listener.Mechanisms),
		}
		if listener.TLS != nil {
			out.Listener.TLSVersion = tls.VersionName(listener.TLS.Version)
		}
	}
	for _, change := range link.Changes {
		out.Changes[change.Key] = peerText(change.Value)
	}
	return out
}

func (out *jsonLink) addStage(link Link, stage linkerr.Stage, millis float64) {
	switch peer := link.Peer; stage {
	case linkerr.StageDNS:
		out.DNS = &jsonDNS{millis, mapped(link.Resolved, func(addr netip.AddrPort) peerText {
			return peerText(addr.Addr().String())
		})}
	case linkerr.StageTCP:
		out.TCP = &jsonTCP{millis, peer.Local, peer.Remote}
	case linkerr.StageTLS:
		out.TLS = &jsonTLS{Millis: millis, Chain: mapped(link.Chain(), newJSONCertificate)}
		if peer.TLS != nil && peer.TLS.CipherSuite != 0 {
			out.TLS.Version = tls.VersionName(peer.TLS.Version)
			out.TLS.Cipher = tls.CipherSuiteName(peer.TLS.CipherSuite)
		}
	case linkerr.StageSASL:
		out.SASL = &jsonSASL{
			millis, peerText(peer.SASL.Mechanism), peerTexts(peer.SASL.Offered), peer.SASL.Lifetime.Milliseconds(),
		}
	case linkerr.StageData:
		out.Data = &jsonData{Millis: millis, BrokerCheck: link.BrokerCheck}
		if link.Cluster != nil {
			out.Data.ClusterID, out.Data.Brokers = peerText(link.Cluster.ID), &link.Cluster.Brokers
		}
	}
}

func inMillis(took time.Duration) float64 { return float64(took.Microseconds()) / 1000 }

func newJSONCertificate(c Certificate) jsonCertificate {
	return jsonCertificate{peerText(c.Subject), peerText(c.Issuer), peerTexts(c.Names), c.NotAfter, c.DaysLeft}
}

func peerTexts(all []string) []peerText {
	return mapped(all, func(s string) peerText { return peerText(s) })
}

// mapped converts each element. It never returns nil, which JSON would show as null.
func mapped[In, Out any](all []In, convert func(In) Out) []Out {
	converted := make([]Out, len(all))
	for i, one := range all {
		converted[i] = convert(one)
	}
	return converted
}
