package klink

import (
	"context"
	"crypto/tls"
	"errors"
	"slices"
	"time"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/internal/tlsconf"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/plaintext"
	"github.com/klink/klink/transport/sasl"
	"github.com/klink/klink/transport/ssl"
)

// ServerConfig holds the settings of a listener's links. The security protocol depends on which
// of TLS and SASL are set.
type ServerConfig struct {
	// TLS, unless nil, turns TLS on. It needs a certificate. See [ssl.Config].
	//
	// For ClientAuth, Kafka's "required" is RequireAndVerifyClientCert, and its "requested" is VerifyClientCertIfGiven.
	// Both need trusted CAs, in ClientCAs or in Stores. A link ends when any certificate in its client's chain expires.
	TLS *tls.Config
	// Stores, unless nil, supplies keys or trusted CAs that replace those in TLS, which must be set too. The stores are
	// reloaded when their files change. The CAs are used only if TLS.ClientAuth verifies certificates.
	Stores *certs.Stores
	// SASL, unless nil, lists the mechanisms that the server offers.
	SASL []authenticator.ServerMechanism
	// AllowCleartext allows a password or a bearer token to be sent over a link without TLS.
	AllowCleartext bool
	// APIVersions is the reply to an ApiVersions request that comes before the login. See [sasl.ServerConfig].
	APIVersions []transport.APIVersion
	// CurrentAPIVersions, unless nil, replaces APIVersions. It is called for each client that asks for the list. It
	// runs on its own goroutine, and may block until its context ends. An error ends the link without a reply.
	CurrentAPIVersions func(context.Context) ([]transport.APIVersion, error)
	// AnswerInOrder is for a server that reads a link's next request before it has answered the last one, and that
	// answers every request as Kafka does. If it is set, a renewal (re-authentication) waits until every earlier
	// request has been answered. So does the close of a link whose session has expired. A renewal also waits until
	// 20 ms after the last reply, because Kafka's Java client stalls if it gets both replies in one read.
	AnswerInOrder bool
	// FailureDelay is how long the server waits before it refuses a login, to slow down password guessing. The default
	// is 100 ms. A negative value means no delay.
	FailureDelay time.Duration
	// SessionLifetime, if positive, is the longest time that a login stays valid, like
	// connections.max.reauth.ms. It needs SASL.
	SessionLifetime time.Duration
	// MapPrincipal, unless nil, returns the principal that replaces a link's own. It is called once for each link,
	// after the TLS handshake and the login, and before the link is ready. Renewals do not change its result. An
	// anonymous client has an empty principal, and an empty result makes a client anonymous.
	//
	// Each call has its own goroutine, and a context that ends with the link. An error or a panic ends the
	// link, with the same cause as it would in an [authenticator.ServerExchange]. The client sees only that
	// the connection is closed.
	MapPrincipal func(ctx context.Context, peer transport.Peer) (string, error)
	// Layers are stacked in this order, above the socket and below TLS. For any other order, use [channel.Stack].
	Layers []transport.Wrapper
	// Warnings are the problems found while these settings were loaded, one printable line each. Show them to the user.
	Warnings []string

	// Options have the selector's defaults, except that IdleTimeout defaults to 10 minutes.
	selector.Options
}

// String names the protocol. It prints no key or credential.
func (c ServerConfig) String() string { return protocolName(c.TLS != nil, c.SASL != nil) + " server" }

// GoString is [ServerConfig.String], so that %#v prints no secret either.
func (c ServerConfig) GoString() string { return "klink.ServerConfig(" + c.String() + ")" }

// Builder checks the settings, and returns a builder for their stack of layers. The links of one builder share the keys
// of TLS session tickets.
func (c ServerConfig) Builder() (channel.Builder, error) {
	if err := c.check(); err != nil {
		return nil, atConfig(err)
	}
	wrappers := slices.Clone(c.Layers)
	if c.TLS != nil {
		wrappers = append(wrappers, ssl.Server(ssl.Config{TLS: c.TLS, Stores: c.Stores}))
	}
	if c.SASL != nil {
		wrappers = append(wrappers, sasl.Server(sasl.ServerConfig{
			Mechanisms: c.SASL, APIVersions: c.APIVersions, FailureDelay: c.FailureDelay,
			CurrentAPIVersions: c.CurrentAPIVersions, AnswerInOrder: c.AnswerInOrder,
			SessionLifetime: c.SessionLifetime, MechanismTimeout: c.SetupTimeout, AllowCleartext: c.AllowCleartext,
		}))
	}
	if c.MapPrincipal != nil {
		wrappers = append(wrappers, principalMapper(c.MapPrincipal).wrap)
	}
	return channel.Stack(plaintext.New, wrappers...), nil
}

func (c ServerConfig) check() error {
	err := checkStack(c.Layers, c.TLS, c.Stores)
	if err == nil && c.TLS != nil {
		err = tlsconf.CheckServer(c.TLS, c.Stores)
	}
	if err == nil && c.SASL != nil {
		err = saslsession.CheckOffer(c.SASL)
	}
	if err == nil && c.SASL == nil && c.SessionLifetime > 0 {
		err = errors.New("SessionLifetime needs SASL, because only a SASL session can be renewed: " +
			"set SASL, or leave it at zero")
	}
	return err
}
