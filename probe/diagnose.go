package probe

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/klink/klink"
	"github.com/klink/klink/internal/socket/route"
	"github.com/klink/klink/linkerr"
)

// symptoms are the causes that a mismatch of protocols can produce, so the diagnosis may replace them. Any other cause,
// such as an unknown CA, is a separate fault. It is replaced only if the peer is not Kafka at all.
var symptoms = []linkerr.Cause{
	linkerr.PeerSpeaksTLS, linkerr.PeerNotTLS, linkerr.PeerRequiresSASL, linkerr.PeerWithoutSASL,
	linkerr.Timeout, linkerr.Closed, linkerr.FrameTooLarge, linkerr.Protocol,
}

// diagnose returns the link's failure, refined by what the port speaks. The listener is nil if that is unknown.
func (c *check) diagnose(listener *Listener) *linkerr.Error {
	if onRoute := c.routeFailure(); onRoute != nil {
		return onRoute
	}
	failure := *c.link.Failure
	if listener == nil && c.detection != nil && c.detection.notKafka != nil && !c.conn.isKafka && c.notCancelled() {
		return notKafka(c.detection.notKafka, showedChain(c.link.Peer.TLS)).At(c.link.Addr, failure.Stage)
	}
	if failure.Cause == linkerr.PeerNotKafka {
		return notKafka(&failure, showedChain(c.link.Peer.TLS)).At(c.link.Addr, failure.Stage)
	}
	if slices.Contains(symptoms, failure.Cause) {
		if finding := c.finding(listener); finding != nil {
			return finding.At(c.link.Addr, failure.Stage)
		}
	}
	switch {
	case c.advertiser != nil && (failure.Stage == linkerr.StageDNS || failure.Stage == linkerr.StageTCP) &&
		c.notCancelled():
		failure.Err = fmt.Errorf("the advertised address of broker %d cannot be reached, "+
			"though the bootstrap server %s can: %w",
			c.link.NodeID, c.advertiser.link.Addr, failure.Err)
		failure.Hint = "check that the broker runs, " +
			"and that its advertised.listeners has an address that this machine can resolve and reach"
	case c.loginWithheld && failure.Cause == linkerr.Timeout:
		failure.Err = errors.New("the login was not tried, since another broker had not answered it yet")
	case failure.Cause == linkerr.FrameTooLarge:
		failure.Hint = fmt.Sprintf("a probe takes replies of up to %d KiB, which is ample for Kafka: "+
			"check the host and the port", maxReplySize>>10)
	}
	return &failure
}

// notKafka explains the failure of a connection that another kind of server answered.
func notKafka(answer *linkerr.Error, overTLS bool) *linkerr.Error {
	// If a reply is text, the layers quote its first bytes in their error.
	if answer.Err == nil || !strings.Contains(answer.Err.Error(), `"HTTP`) {
		return linkerr.New(linkerr.PeerNotKafka, answer.Err)
	}
	finding := linkerr.Errorf(linkerr.PeerNotKafka, "the peer is an HTTP server, not Kafka: %w", answer.Err)
	if overTLS {
		finding.Hint = "check the host and the port; " +
			"an ingress or a load balancer must pass TLS for this host name through to the broker"
	}
	return finding
}

// notCancelled is false for a link that the caller cancelled. It is true for a link that timed out.
func (c *check) notCancelled() bool { return !c.abandoned || c.link.Failure.Cause == linkerr.Timeout }

// finding returns the failure that protocol detection has proved, or nil if it adds nothing.
func (c *check) finding(listener *Listener) *linkerr.Error {
	failure := c.link.Failure
	isGuess := failure.Retriable && (failure.Cause == linkerr.PeerNotTLS || failure.Cause == linkerr.PeerRequiresSASL)
	if listener != nil {
		if mismatch := mismatch(c.run.config, listener); mismatch != nil {
			return mismatch
		}
	}
	switch {
	case c.detection == nil:
		return nil
	case isGuess && listener != nil && (listener.Protocol != "" || failure.Cause == linkerr.PeerNotTLS):
		return linkerr.Errorf(linkerr.Closed, "the listener speaks our protocol, but %w", failure.Err)
	case c.detection.silentCloses == 2: // one connection with TLS, and one without
		finding := linkerr.Errorf(linkerr.Closed,
			"the port closes every connection without a byte, with TLS or without")
		finding.Hint = "look for a proxy with no broker behind it, a firewall, or a broker at its limit of connections"
		return finding
	default:
		return nil
	}
}

// mismatch returns a failure for the lowest layer at which the settings and the listener differ. It returns nil if
// no difference is known.
func mismatch(config klink.Config, listener *Listener) *linkerr.Error {
	var cause linkerr.Cause
	stage := linkerr.StageTLS
	switch hasTLS, hasSASL := listener.TLS != nil, len(listener.Mechanisms) > 0; {
	case hasTLS && config.TLS == nil:
		cause = linkerr.PeerSpeaksTLS
	case !hasTLS && config.TLS != nil:
		cause = linkerr.PeerNotTLS
	case hasSASL && config.SASL == nil:
		cause, stage = linkerr.PeerRequiresSASL, linkerr.StageSASL
	case !hasSASL && config.SASL != nil && listener.Protocol != "":
		cause, stage = linkerr.PeerWithoutSASL, linkerr.StageSASL
	default:
		return nil
	}
	spoken := strings.Join(listener.protocols(), " or ")
	hint := "check the port, or set security.protocol to " + spoken
	if cause == linkerr.PeerNotTLS {
		hint += ", which is not encrypted"
	}
	return &linkerr.Error{Stage: stage, Cause: cause, Hint: hint,
		Err: fmt.Errorf("the listener speaks %s, and the settings say %s", spoken, config.Protocol())}
}

// routeFailure returns the failure of a link that uses Via or ConnectTo and did not reach the broker. Otherwise it
// returns nil. The hint of such a failure names the proxy or the entry of ConnectTo, so no other advice replaces it.
func (c *check) routeFailure() *linkerr.Error {
	failure := c.link.Failure
	routes, err := route.New(route.URL(c.run.config.Via), c.run.config.ConnectTo)
	path := routes.To(c.link.Addr)
	switch {
	case err != nil || path.Direct() || failure.Stage != linkerr.StageDNS && failure.Stage != linkerr.StageTCP:
		return nil
	case failure.Cause == linkerr.Timeout:
		// The probe times out before the selector does, so the selector has not explained this failure.
		return path.Explain(failure)
	default:
		return failure
	}
}

// firstWorking returns a link that got metadata with the user's settings, or nil. It skips links to an unexpected
// cluster, because they prove nothing about the settings.
func (r *run) firstWorking(checks []*check) *check {
	for _, c := range checks {
		if c.link.Cluster != nil && r.options.expects(c.link.Cluster) {
			return c
		}
	}
	return nil
}

// hintIfAnotherWorks returns the hint for a link that failed while another link works. A layer's hint considers
// only its own link, so it may advise a change that would break the working one.
func (c *check) hintIfAnotherWorks(working *check, failure *linkerr.Error) string {
	address := "this address in bootstrap.servers"
	if c.link.Advertised {
		address = fmt.Sprintf("advertised.listeners on broker %d", c.link.NodeID)
	}
	keep := "the settings work at " + working.link.Addr + ", so keep them: "
	otherListener := fmt.Sprintf("%s%s must lead to a Kafka listener that speaks %s",
		keep, address, c.run.config.Protocol())

	switch failure.Cause {
	case linkerr.PeerSpeaksTLS, linkerr.PeerNotTLS, linkerr.PeerRequiresSASL, linkerr.PeerWithoutSASL,
		linkerr.PeerNotKafka:
		if failure.Retriable {
			return "a guess from a bare close; " + otherListener
		}
		return otherListener
	case linkerr.MechanismUnsupported:
		return keep + "add the mechanism to sasl.enabled.mechanisms on this broker, or correct " + address
	case linkerr.BadCredentials:
		return keep + "check that this broker knows the same users, or correct " + address
	case linkerr.ClientCertRefused:
		return keep + "have this broker trust the CA of our certificate, or correct " + address
	case linkerr.UnknownCA, linkerr.TLSNoOverlap, linkerr.ClientCertRequired:
		return fmt.Sprintf("the settings work at %s, so check %s first, and take nothing out of them; otherwise, %s",
			working.link.Addr, address, failure.Hint)
	case linkerr.NameMismatch, linkerr.CertInvalid:
		return fmt.Sprintf("the settings work at %s, so check %s first; otherwise, %s",
			working.link.Addr, address, failure.Hint)
	default:
		if strings.Contains(failure.Hint, "security.protocol") {
			return otherListener
		}
		return failure.Hint
	}
}
