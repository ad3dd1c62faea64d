package probe

import (
	"fmt"
	"strings"

	"github.com/klink/klink/linkerr"
)

// firstWorking returns a link that got metadata with the user's settings, or nil. A link to a cluster that is
// not the expected one proves nothing about them.
func (r *run) firstWorking(checks []*check) *check {
	for _, c := range checks {
		if c.link.Cluster != nil && r.options.expects(c.link.Cluster) {
			return c
		}
	}
	return nil
}

// hintBeside returns the hint for a link that failed while another works. The layers' own hints know of one
// link alone, and may advise a change of settings that would break the other.
func (c *check) hintBeside(working *check, failure *linkerr.Error) string {
	address := "this address in bootstrap.servers"
	if c.link.Advertised {
		address = fmt.Sprintf("advertised.listeners on broker %d", c.link.NodeID)
	}
	keep := "the settings work at " + working.link.Addr + ", so keep them: "
	otherListener := fmt.Sprintf("%s%s must lead to a Kafka listener that speaks %s", keep, address, c.run.config.Protocol())

	switch failure.Cause {
	case linkerr.PeerSpeaksTLS, linkerr.PeerNotTLS, linkerr.PeerRequiresSASL, linkerr.PeerWithoutSASL, linkerr.PeerNotKafka:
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
		return fmt.Sprintf("the settings work at %s, so check %s first, and take nothing out of them; otherwise, %s", working.link.Addr, address, failure.Hint)
	case linkerr.NameMismatch, linkerr.CertInvalid:
		return fmt.Sprintf("the settings work at %s, so check %s first; otherwise, %s", working.link.Addr, address, failure.Hint)
	default:
		if strings.Contains(failure.Hint, "security.protocol") {
			return otherListener
		}
		return failure.Hint
	}
}
