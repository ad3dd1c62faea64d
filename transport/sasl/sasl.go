// Package sasl is Kafka's SASL login over any layer, and the renewal of its session (KIP-368).
//
// Most users set SASL in a klink.Config and never name this package. [Client] and [Server] are for a stack
// in an order of your own.
//
// Mechanisms run off the goroutine that polls. SASL never wraps application data: only TLS protects that.
package sasl

import (
	"cmp"
	"context"
	"time"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/transport"
)

const (
	// defaultFailureDelay is Kafka's.
	defaultFailureDelay = 100 * time.Millisecond
	// defaultMechanismTimeout is what a selector gives a whole first login.
	defaultMechanismTimeout = 10 * time.Second
)

// ClientConfig is the settings of the client's end.
type ClientConfig struct {
	// Mechanism must be set.
	Mechanism authenticator.Mechanism
	// ClientID names the client in the requests of the login. The default is "klink".
	ClientID string
	// RenewAfter, if positive, renews a session that has an end no later than this after its login. By
	// default that is after 75 to 85% of its lifetime, or earlier if that leaves too little time: see
	// docs/authentication.md.
	RenewAfter time.Duration
	// MechanismTimeout, if positive, bounds each call of the mechanism in a renewal. The default is 10 s.
	MechanismTimeout time.Duration
	// AllowCleartext lets a password or a bearer token cross a link that is not encrypted.
	AllowCleartext bool
}

// ServerConfig is the settings of the server's end.
type ServerConfig struct {
	// Mechanisms are those on offer: at least one, each with a name of its own.
	Mechanisms []authenticator.ServerMechanism
	// APIVersions answers a client that asks before its login; some choose all their versions from it.
	// The requests of the login itself are added. A client that asks again later is the application's
	// to answer.
	APIVersions []transport.APIVersion
	// CurrentAPIVersions, unless nil, is asked for that list instead, by each client that wants it. It runs on a goroutine
	// of its own, and may block until its context ends. An error ends the link without a reply.
	CurrentAPIVersions func(context.Context) ([]transport.APIVersion, error)
	// AnswerInOrder is for a server that takes several requests of a link at once, and answers each as Kafka does. A
	// renewal, or the close after a session's end, then waits until every earlier request has its reply.
	AnswerInOrder bool
	// FailureDelay is how long a refusal is held back, to slow guessing. The default is 100 ms, and a
	// negative value means none.
	FailureDelay time.Duration
	// SessionLifetime, if positive, is how long a login lasts at most, like connections.max.reauth.ms.
	// A credential's expiry ends a session too. A client must renew it before its next request.
	SessionLifetime time.Duration
	// MechanismTimeout, if positive, bounds each call of a mechanism in a renewal. The default is 10 s.
	// The first login is bounded by the code that drives the channel, as in a selector's SetupTimeout.
	MechanismTimeout time.Duration
	// AllowCleartext lets a password or a bearer token cross a link that is not encrypted.
	AllowCleartext bool
}

// Client returns the client's end. Settings that cannot work fail each link with the cause config.
func Client(config ClientConfig) transport.Wrapper {
	config.Mechanism = saslsession.Track(config.Mechanism)
	return func(lower transport.Layer, link transport.Link) transport.Layer {
		return &client{layer: newLayer(lower, link, config.MechanismTimeout), config: &config}
	}
}

// Server returns the server's end. Settings that cannot work fail each link with the cause config.
func Server(config ServerConfig) transport.Wrapper {
	listener := saslsession.NewListener(config.Mechanisms, config.APIVersions)
	listener.CurrentVersions = config.CurrentAPIVersions
	listener.FailureDelay, listener.SessionLifetime = cmp.Or(config.FailureDelay, defaultFailureDelay), config.SessionLifetime
	return func(lower transport.Layer, link transport.Link) transport.Layer {
		return &server{
			layer: newLayer(lower, link, config.MechanismTimeout), listener: listener,
			allowCleartext: config.AllowCleartext, answerInOrder: config.AnswerInOrder,
		}
	}
}
