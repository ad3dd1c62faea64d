// Package sasl provides Kafka's SASL login over any layer. It also renews a session before it expires, which Kafka
// calls re-authentication (KIP-368).
//
// Most users set SASL in a klink.Config and never import this package. Use [Client] and [Server] to build a stack with
// the layers in an order of your own.
//
// A mechanism may block, because each call that could block runs on its own goroutine. SASL does not encrypt or sign
// application data: use TLS for that.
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
	// defaultFailureDelay is the default of Kafka's connection.failed.authentication.delay.ms.
	defaultFailureDelay = 100 * time.Millisecond
	// defaultMechanismTimeout equals a selector's default SetupTimeout, which covers the first login.
	defaultMechanismTimeout = 10 * time.Second
)

// ClientConfig holds the settings of a client.
type ClientConfig struct {
	// Mechanism must be set.
	Mechanism authenticator.Mechanism
	// ClientID names the client in the requests of the login. The default is "klink".
	ClientID string
	// RenewAfter, if positive, is the longest time from a login until its renewal is due. It has no effect on a session
	// that does not expire. By default a renewal is due after 75 to 85% of the session's lifetime, or earlier if that
	// would leave too little time. See docs/authentication.md.
	RenewAfter time.Duration
	// MechanismTimeout, if positive, limits each call of the mechanism during a renewal. The default is 10 s.
	MechanismTimeout time.Duration
	// AllowCleartext lets a password or a bearer token cross a link that is not encrypted.
	AllowCleartext bool
}

// ServerConfig holds the settings of a server.
type ServerConfig struct {
	// Mechanisms are the mechanisms that the server offers. There must be at least one, and their names must differ.
	Mechanisms []authenticator.ServerMechanism
	// APIVersions is the reply to an ApiVersions request that comes before the login. Some clients choose all their
	// request versions from that reply. The layer adds the requests that the login itself uses. The application must
	// answer any ApiVersions request that comes after the login.
	APIVersions []transport.APIVersion
	// CurrentAPIVersions, if not nil, replaces APIVersions, and is called for each client that asks. It runs on its own
	// goroutine, and may block until its context ends. An error ends the link without a reply.
	CurrentAPIVersions func(context.Context) ([]transport.APIVersion, error)
	// AnswerInOrder makes the layer wait until the application has answered every earlier request, before it answers a
	// renewal or closes an expired session. Set it if the application reads several requests from a link before it
	// replies, and replies to the same requests as Kafka does. A renewal also waits until 20 ms after the last reply,
	// because Kafka's Java client stalls if it gets that reply and the renewal's in one read.
	AnswerInOrder bool
	// FailureDelay is how long the server delays the reply to a failed login, to slow down password guessing. The
	// default is 100 ms. A negative value means no delay.
	FailureDelay time.Duration
	// SessionLifetime, if positive, is the longest that a session lasts, like Kafka's connections.max.reauth.ms. A
	// session also ends when its credential expires. Once it has ended, the client must renew it before sending another
	// request.
	SessionLifetime time.Duration
	// MechanismTimeout, if positive, limits each call of a mechanism during a renewal. The default is 10 s. The code
	// that drives the channel limits the first login, for example with a selector's SetupTimeout.
	MechanismTimeout time.Duration
	// AllowCleartext lets a password or a bearer token cross a link that is not encrypted.
	AllowCleartext bool
}

// Client returns a wrapper for the client's end of SASL. If config is invalid, each link fails with the cause config.
func Client(config ClientConfig) transport.Wrapper {
	config.Mechanism = saslsession.Track(config.Mechanism)
	return func(lower transport.Layer, link transport.Link) transport.Layer {
		return &client{layer: newLayer(lower, link, config.MechanismTimeout), config: &config}
	}
}

// Server returns a wrapper for the server's end of SASL. If config is invalid, each link fails with the cause config.
func Server(config ServerConfig) transport.Wrapper {
	listener := saslsession.NewListener(config.Mechanisms, config.APIVersions)
	listener.CurrentVersions = config.CurrentAPIVersions
	listener.FailureDelay = cmp.Or(config.FailureDelay, defaultFailureDelay)
	listener.SessionLifetime = config.SessionLifetime
	return func(lower transport.Layer, link transport.Link) transport.Layer {
		return &server{
			layer: newLayer(lower, link, config.MechanismTimeout), listener: listener,
			allowCleartext: config.AllowCleartext, answerInOrder: config.AnswerInOrder,
		}
	}
}
