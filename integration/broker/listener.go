package broker

import (
	"fmt"
	"regexp"

	"github.com/klink/klink/certs"
)

// Protocol is a value of Kafka's security.protocol.
type Protocol string

// Kafka's four protocols.
const (
	ProtocolPlaintext     Protocol = "PLAINTEXT"
	ProtocolSSL           Protocol = "SSL"
	ProtocolSASLPlaintext Protocol = "SASL_PLAINTEXT"
	ProtocolSASLSSL       Protocol = "SASL_SSL"
)

// Mechanism is the name of a SASL mechanism.
type Mechanism string

// The mechanisms that need no further settings.
const (
	Plain       Mechanism = "PLAIN"
	SCRAMSHA256 Mechanism = "SCRAM-SHA-256"
	SCRAMSHA512 Mechanism = "SCRAM-SHA-512"
)

// The names of the [StandardListeners].
const (
	Plaintext     = "PLAINTEXT"
	SSL           = "SSL"
	SASLPlaintext = "SASL_PLAINTEXT"
	SASLSSL       = "SASL_SSL"
)

// This package keeps its own traffic off the tests' listeners, so that their counts are exact.
const (
	controllerListener = "CONTROLLER"
	adminListener      = "ADMIN"
	markListener       = "MARK"
)

// Listener describes one port of the broker.
type Listener struct {
	// Name is made of capitals, digits and underscores.
	Name     string
	Protocol Protocol
	// Mechanisms are those that a SASL listener offers. Any but PLAIN and SCRAM needs its
	// "<mechanism>.sasl.jaas.config" in Settings.
	Mechanisms []Mechanism
	// Certificate is served in place of the broker's default one. The same CA signs it.
	Certificate *certs.Leaf
	// Advertised is the host:port that clients are told in place of the listener's own, such as a proxy's.
	Advertised string
	// Settings hold for this listener alone. Keys are given without "listener.name.<name>.".
	Settings map[string]string
}

// StandardListeners returns a listener for each protocol. SSL requires a client certificate,
// and both SASL listeners offer PLAIN and SCRAM.
func StandardListeners() []Listener {
	mechanisms := []Mechanism{Plain, SCRAMSHA256, SCRAMSHA512}
	return []Listener{
		{Name: Plaintext, Protocol: ProtocolPlaintext},
		{Name: SSL, Protocol: ProtocolSSL, Settings: map[string]string{"ssl.client.auth": "required"}},
		{Name: SASLPlaintext, Protocol: ProtocolSASLPlaintext, Mechanisms: mechanisms},
		{Name: SASLSSL, Protocol: ProtocolSASLSSL, Mechanisms: mechanisms},
	}
}

func ownListeners() []Listener {
	return []Listener{
		{Name: controllerListener, Protocol: ProtocolPlaintext},
		{Name: adminListener, Protocol: ProtocolPlaintext},
		{Name: markListener, Protocol: ProtocolPlaintext},
	}
}

// namePattern allows no hyphen, because hyphens delimit the listener's name in the names of the broker's threads.
const namePattern = `[A-Z0-9_]+`

var validName = regexp.MustCompile(`^` + namePattern + `$`)

func checkNames(listeners []Listener) error {
	taken := map[string]bool{}
	for _, l := range listeners {
		if !validName.MatchString(l.Name) {
			return fmt.Errorf("listener name %q does not match %s", l.Name, namePattern)
		}
		if taken[l.Name] {
			return fmt.Errorf("listener name %q is taken", l.Name)
		}
		taken[l.Name] = true
	}
	return nil
}
