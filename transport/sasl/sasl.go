// Package sasl is Kafka's SASL login over any layer.
//
// Most users set SASL in a klink.Config and never name this package. [Client] and [Server] are for a stack
// in an order of your own.
//
// Mechanisms run off the goroutine that polls. SASL never wraps application data: only TLS protects that.
package sasl

import (
	"cmp"
	"time"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/hostport"
	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/transport"
)

const (
	defaultClientID = "klink"
	// defaultFailureDelay is Kafka's.
	defaultFailureDelay = 100 * time.Millisecond
)

// ClientConfig is the settings of the client's end.
type ClientConfig struct {
	// Mechanism must be set.
	Mechanism authenticator.Mechanism
	// ClientID names the client in the requests of the login. The default is "klink".
	ClientID string
	// AllowCleartext lets a password or a bearer token cross a link that is not encrypted.
	AllowCleartext bool
}

// ServerConfig is the settings of the server's end.
type ServerConfig struct {
	// Mechanisms are those on offer.
	Mechanisms []authenticator.ServerMechanism
	// APIVersions answers a client that asks before its login; some choose all their versions from it.
	// The requests of the login itself are added. A client that asks again later is the application's
	// to answer.
	APIVersions []transport.APIVersion
	// FailureDelay is how long a refusal is held back, to slow guessing. The default is 100 ms, and a
	// negative value means none.
	FailureDelay time.Duration
	// AllowCleartext lets a password or a bearer token cross a link that is not encrypted.
	AllowCleartext bool
}

// Client returns the client's end.
func Client(config ClientConfig) transport.Wrapper {
	clientID := cmp.Or(config.ClientID, defaultClientID)
	return func(lower transport.Layer, link transport.Link) transport.Layer {
		return &layer{Layer: lower, wake: link.Wake, open: func() saslsession.Session {
			return saslsession.NewClient(config.Mechanism, clientID, describe(lower, config.AllowCleartext))
		}}
	}
}

// Server returns the server's end.
func Server(config ServerConfig) transport.Wrapper {
	listener := saslsession.NewListener(config.Mechanisms, config.APIVersions)
	delay := cmp.Or(config.FailureDelay, defaultFailureDelay)
	return func(lower transport.Layer, link transport.Link) transport.Layer {
		return &layer{Layer: lower, wake: link.Wake, server: true, failureDelay: delay, open: func() saslsession.Session {
			return listener.NewServer(describe(lower, config.AllowCleartext))
		}}
	}
}

// describe must wait until lower is ready, since only then does it know whether it is encrypted.
func describe(lower transport.Layer, allowCleartext bool) authenticator.Link {
	peer := lower.Peer()
	return authenticator.Link{Addr: peer.Addr, Host: hostport.Host(peer.Addr), Encrypted: peer.Encrypted, AllowCleartext: allowCleartext}
}
