package probe

import (
	"crypto/tls"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

// detection finds out which protocol a port speaks. It opens anonymous connections, which have no credentials to leak.
// Each sends ApiVersions and then a SaslHandshake, whose reply lists the mechanisms, and nothing more.
type detection struct {
	conns    []*connection
	listener *Listener
	// notKafka is the failure of a connection that something other than Kafka answered.
	notKafka *linkerr.Error
	// silentCloses counts the connections that the peer closed without sending a byte.
	silentCloses int
}

// dial opens one anonymous connection.
func (s *detection) dial(r *run, addr string, overTLS bool) {
	// Keep the user's layers and route, and drop everything that identifies the user.
	config := r.config
	config.TLS, config.Stores, config.SASL, config.NameCheck = nil, nil, nil, certs.AlternativeNames
	if overTLS {
		config.TLS = anonymousTLS(r.config.TLS)
	}
	builder, err := config.Builder()
	if err != nil {
		return // This cannot happen: the user's link was built with the same layers.
	}
	// A listener counts a mechanism that it does not offer as a failed login, so name a likely one.
	request := kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "SCRAM-SHA-512"}
	if r.config.SASL != nil {
		request.Mechanism = r.config.SASL.Name()
	}
	conn := &connection{}
	conn.onVersions = func(*kmsg.ApiVersionsResponse) {
		var reply kmsg.SASLHandshakeResponse
		conn.ask(&request, &reply, func() {
			conn.refresh()
			s.listener = listenerOf(conn.info.Peer.TLS, request.Mechanism, &reply)
			s.stop()
		})
	}
	conn.onEnd = func(failure *linkerr.Error) { s.note(conn, failure) }
	s.conns = append(s.conns, conn)
	r.open(conn, addr, selector.WithBuilder(builder))
}

// anonymousTLS returns settings that complete a handshake with any server, however old or untrusted. They take only
// the server name from own.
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

// note records what a connection found before it ended.
func (s *detection) note(conn *connection, failure *linkerr.Error) {
	var cause linkerr.Cause
	if failure != nil {
		cause = failure.Cause
	}
	switch state := conn.info.Peer.TLS; {
	case s.listener != nil:
	// Kafka answers a TLS hello with TLS or with a close. A close gives a retriable PeerNotTLS, so one that is not
	// retriable means that something else answered.
	case cause == linkerr.PeerNotKafka || cause == linkerr.PeerNotTLS && !failure.Retriable:
		s.notKafka = failure
	case conn.isKafka || showedChain(state):
		s.listener = &Listener{TLS: state, ClientCertRequired: cause == linkerr.ClientCertRequired}
		s.stop()
	case cause == linkerr.Closed || cause == linkerr.PeerNotTLS:
		s.silentCloses++
	}
}

func (s *detection) isOpen() bool { return slices.ContainsFunc(s.conns, (*connection).isOpen) }

func (s *detection) stop() {
	for _, conn := range s.conns {
		conn.end(nil)
	}
}

// listenerOf describes a listener from its reply to SaslHandshake. It also uses the error code, because some servers
// list their mechanisms only when they refuse one.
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
