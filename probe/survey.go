package probe

import (
	"crypto/tls"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

// survey finds out what a port speaks, by scouts: connections that have no credentials to give away. A scout
// asks for ApiVersions and then for a SaslHandshake, whose reply lists the mechanisms, and goes no further.
type survey struct {
	scouts   []*talk
	listener *Listener
	// stranger is the failure of a scout that was answered by something other than Kafka.
	stranger *linkerr.Error
	// turnedAway counts the scouts that were closed on without a word.
	turnedAway int
}

func (s *survey) scout(r *run, addr string, overTLS bool) {
	// The copy keeps the user's layers and route, and nothing that says who we are.
	config := r.config
	config.TLS, config.Stores, config.SASL, config.NameCheck = nil, nil, nil, certs.AlternativeNames
	if overTLS {
		config.TLS = anonymousTLS(r.config.TLS)
	}
	builder, err := config.Builder()
	if err != nil {
		return // The same layers have made a link.
	}
	// A listener counts a mechanism that it does not offer as a failed login, so name a likely one.
	request := kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "SCRAM-SHA-512"}
	if r.config.SASL != nil {
		request.Mechanism = r.config.SASL.Name()
	}
	t := &talk{}
	t.onVersions = func(*kmsg.ApiVersionsResponse) {
		var reply kmsg.SASLHandshakeResponse
		t.ask(&request, &reply, func() {
			t.refresh()
			s.listener = listenerOf(t.info.Peer.TLS, request.Mechanism, &reply)
			s.stop()
		})
	}
	t.onEnd = func(failure *linkerr.Error) { s.note(t, failure) }
	s.scouts = append(s.scouts, t)
	r.open(t, addr, selector.WithBuilder(builder))
}

// anonymousTLS completes a handshake with whatever is there. It takes nothing from own but the server's name.
func anonymousTLS(own *tls.Config) *tls.Config {
	config := &tls.Config{InsecureSkipVerify: true, SessionTicketsDisabled: true, MinVersion: tls.VersionTLS10}
	for _, suite := range slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()) {
		config.CipherSuites = append(config.CipherSuites, suite.ID)
	}
	if own != nil {
		config.ServerName = own.ServerName
	}
	return config
}

// note takes what a scout saw before it ended.
func (s *survey) note(t *talk, failure *linkerr.Error) {
	var cause linkerr.Cause
	if failure != nil {
		cause = failure.Cause
	}
	switch state := t.info.Peer.TLS; {
	case s.listener != nil:
	// Kafka answers a TLS hello with TLS or with a close, which is the guess that is retriable.
	case cause == linkerr.PeerNotKafka || cause == linkerr.PeerNotTLS && !failure.Retriable:
		s.stranger = failure
	case t.isKafka || showedChain(state):
		s.listener = &Listener{TLS: state, ClientCertRequired: cause == linkerr.ClientCertRequired}
		s.stop()
	case cause == linkerr.Closed || cause == linkerr.PeerNotTLS:
		s.turnedAway++
	}
}

func (s *survey) isOpen() bool { return slices.ContainsFunc(s.scouts, (*talk).isOpen) }

func (s *survey) stop() {
	for _, t := range s.scouts {
		t.end(nil)
	}
}

// listenerOf goes by the error code of a handshake, since some servers list their mechanisms only in a refusal.
func listenerOf(state *tls.ConnectionState, asked string, reply *kmsg.SASLHandshakeResponse) *Listener {
	const illegalSASLState = 34 // from a listener that takes no login
	switch {
	case len(reply.SupportedMechanisms) > 0 || reply.ErrorCode == illegalSASLState:
		return newListener(state, reply.SupportedMechanisms)
	case reply.ErrorCode == 0:
		return newListener(state, []string{asked})
	default:
		return &Listener{TLS: state}
	}
}

func newListener(state *tls.ConnectionState, mechanisms []string) *Listener {
	protocol := transportName(state)
	if len(mechanisms) > 0 {
		protocol = "SASL_" + protocol
	}
	return &Listener{Protocol: protocol, TLS: state, Mechanisms: slices.Sorted(slices.Values(mechanisms))}
}

func transportName(state *tls.ConnectionState) string {
	if state == nil {
		return "PLAINTEXT"
	}
	return "SSL"
}

func showedChain(state *tls.ConnectionState) bool {
	return state != nil && len(state.PeerCertificates) > 0
}
