package linkerr

import (
	"maps"
	"slices"
)

// Cause names what went wrong. The strings are stable, and later releases may add to them.
// A Cause is an error so that it can be the target of [errors.Is].
type Cause string

// Error returns the cause's stable string.
func (c Cause) Error() string { return string(c) }

// Causes that arise before TLS.
const (
	Config      Cause = "config"
	DNS         Cause = "dns"
	Refused     Cause = "refused"
	Unreachable Cause = "unreachable"
	RouteFailed Cause = "route-failed"
)

// Causes that mean the two ends speak different protocols.
const (
	PeerSpeaksTLS    Cause = "peer-speaks-tls"
	PeerNotTLS       Cause = "peer-not-tls"
	PeerRequiresSASL Cause = "peer-requires-sasl"
	PeerWithoutSASL  Cause = "peer-without-sasl"
	PeerNotKafka     Cause = "peer-not-kafka"
)

// Causes that arise in TLS.
const (
	UnknownCA          Cause = "unknown-ca"
	NameMismatch       Cause = "name-mismatch"
	CertExpired        Cause = "cert-expired"
	CertInvalid        Cause = "cert-invalid"
	ClientCertRequired Cause = "client-cert-required"
	ClientCertRefused  Cause = "client-cert-refused"
	TLSNoOverlap       Cause = "tls-no-overlap"
)

// Causes that arise in SASL.
const (
	MechanismUnsupported   Cause = "mechanism-unsupported"
	BadCredentials         Cause = "bad-credentials"
	CredentialsUnavailable Cause = "credentials-unavailable"
	ServerUnverified       Cause = "server-unverified"
)

// Causes that mean an address leads to the wrong Kafka broker. The probe reports them.
const (
	WrongBroker  Cause = "wrong-broker"
	WrongCluster Cause = "wrong-cluster"
)

// Causes that are not tied to one stage.
const (
	Timeout        Cause = "timeout"
	Closed         Cause = "closed"
	Idle           Cause = "idle"
	SessionExpired Cause = "session-expired"
	FrameTooLarge  Cause = "frame-too-large"
	Protocol       Cause = "protocol"
	Aborted        Cause = "aborted"
)

// Causes returns every cause that this package defines, sorted, for a table or a metric that lists them all.
func Causes() []Cause { return slices.Sorted(maps.Keys(usualAdvice)) }

type advice struct {
	retriable bool
	hint      string
}

var usualAdvice = map[Cause]advice{
	Config:      {false, "correct the settings"},
	DNS:         {true, "check the host name, and that this machine can resolve it"},
	Refused:     {true, "nothing listens there: check the port, and that the broker is running"},
	Unreachable: {true, "check routes and firewalls between this machine and the broker"},
	RouteFailed: {true, "check the forward proxy"},

	PeerSpeaksTLS: {false, "the peer uses TLS: set security.protocol to SSL or SASL_SSL"},
	PeerNotTLS: {
		false, "the peer does not use TLS: check the port, or set security.protocol to PLAINTEXT or SASL_PLAINTEXT",
	},
	PeerRequiresSASL: {
		true,
		"a guess from a bare close: the listener may want a login, " +
			"so try security.protocol SASL_SSL in place of SSL, or SASL_PLAINTEXT in place of PLAINTEXT",
	},
	PeerWithoutSASL: {
		false, "the listener takes no login: check the port, or set security.protocol to SSL or PLAINTEXT",
	},
	PeerNotKafka: {false, "the peer is not Kafka: check the host and the port"},

	UnknownCA:          {false, "add the CA that signed the peer's certificate to the trust store"},
	NameMismatch:       {false, "dial a name that the certificate has, or reissue it with this name"},
	CertExpired:        {false, "renew the certificate, or correct this machine's clock"},
	CertInvalid:        {false, "the certificate cannot be used as it is: have it reissued"},
	ClientCertRequired: {false, "the listener wants a client certificate: set a key store"},
	ClientCertRefused:  {false, "use a client certificate that is in date and signed by a CA that the listener trusts"},
	TLSNoOverlap:       {false, "enable a TLS version and a cipher suite that both ends have"},

	MechanismUnsupported:   {false, "set sasl.mechanism to one that the listener offers"},
	BadCredentials:         {false, "check the user name and the secret"},
	CredentialsUnavailable: {true, "check the source of the credentials"},
	ServerUnverified: {
		false, "the peer did not prove that it knows the credentials: check that it is the real broker",
	},

	WrongBroker: {
		false,
		"give each broker an address of its own: check advertised.listeners, " +
			"and any port forward, load balancer or DNS record for this address",
	},
	WrongCluster: {false, "check that every address in bootstrap.servers belongs to the cluster that you mean"},

	Timeout:        {true, "check that the peer is healthy and that nothing drops its packets, or allow more time"},
	Closed:         {true, "connect again; if it keeps happening, the peer's log has the reason"},
	Idle:           {true, "connect again when there is something to send, or raise the idle timeout"},
	SessionExpired: {true, "connect again to log in anew"},
	FrameTooLarge:  {false, "raise the maximum frame size, or ask for less data at a time"},
	Aborted:        {true, "this program ended the link, for the reason given"},
	Protocol:       {false, "the peer broke the protocol: check what sits between this machine and the broker"},
}
