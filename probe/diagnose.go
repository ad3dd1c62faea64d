package probe

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/klink/klink"
	"github.com/klink/klink/linkerr"
)

// symptoms are the causes that a wrong protocol can show as. Any other, such as an unknown CA, is a fault of
// its own, and stands unless the peer is not Kafka at all.
var symptoms = []linkerr.Cause{
	linkerr.PeerSpeaksTLS, linkerr.PeerNotTLS, linkerr.PeerRequiresSASL, linkerr.PeerWithoutSASL,
	linkerr.Timeout, linkerr.Closed, linkerr.FrameTooLarge, linkerr.Protocol,
}

// diagnose returns the link's failure in the light of what the port speaks. The listener is nil if unknown.
func (c *check) diagnose(listener *Listener) *linkerr.Error {
	if onRoute := c.routeFailure(); onRoute != nil {
		return onRoute
	}
	failure := *c.link.Failure
	if listener == nil && c.survey != nil && c.survey.stranger != nil && !c.talk.isKafka && c.ranItsCourse() {
		return notKafka(c.survey.stranger, showedChain(c.link.Peer.TLS)).At(c.link.Addr, failure.Stage)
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
	case c.advertiser != nil && (failure.Stage == linkerr.StageDNS || failure.Stage == linkerr.StageTCP) && c.ranItsCourse():
		failure.Err = fmt.Errorf("the advertised address of broker %d cannot be reached, though the bootstrap server %s can: %w",
			c.link.NodeID, c.advertiser.link.Addr, failure.Err)
		failure.Hint = "check that the broker runs, and that its advertised.listeners has an address that this machine can resolve and reach"
	case c.loginWithheld && failure.Cause == linkerr.Timeout:
		failure.Err = errors.New("the login was not tried, since another broker had not given its verdict on it")
	case failure.Cause == linkerr.FrameTooLarge:
		failure.Hint = fmt.Sprintf("a probe takes replies of up to %d KiB, which is ample for Kafka: check the host and the port", maxReplySize>>10)
	}
	return &failure
}

// notKafka explains the failure of a connection that another kind of server answered.
func notKafka(answer *linkerr.Error, overTLS bool) *linkerr.Error {
	// The layers quote the first bytes of a reply that is text.
	if answer.Err == nil || !strings.Contains(answer.Err.Error(), `"HTTP`) {
		return linkerr.New(linkerr.PeerNotKafka, answer.Err)
	}
	finding := linkerr.Errorf(linkerr.PeerNotKafka, "the peer is an HTTP server, not Kafka: %w", answer.Err)
	if overTLS {
		finding.Hint = "check the host and the port; an ingress or a load balancer must pass TLS for this host name through to the broker"
	}
	return finding
}

// ranItsCourse is false for a link that was cut short by the caller.
func (c *check) ranItsCourse() bool { return !c.abandoned || c.link.Failure.Cause == linkerr.Timeout }

// finding returns what the survey proved, or nil if it adds nothing.
func (c *check) finding(listener *Listener) *linkerr.Error {
	failure := c.link.Failure
	isGuess := failure.Retriable && (failure.Cause == linkerr.PeerNotTLS || failure.Cause == linkerr.PeerRequiresSASL)
	if listener != nil {
		if mismatch := mismatch(c.run.config, listener); mismatch != nil {
			return mismatch
		}
	}
	switch {
	case c.survey == nil:
		return nil
	case isGuess && listener != nil && (listener.Protocol != "" || failure.Cause == linkerr.PeerNotTLS):
		return linkerr.Errorf(linkerr.Closed, "the listener speaks our protocol, and yet %w", failure.Err)
	case c.survey.turnedAway == 2:
		finding := linkerr.Errorf(linkerr.Closed, "the port closes every connection without a byte, with TLS or without")
		finding.Hint = "look for a proxy with no broker behind it, a firewall, or a broker at its limit of connections"
		return finding
	default:
		return nil
	}
}

// mismatch returns the lowest layer at which the two ends differ, or nil if none is known to.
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
