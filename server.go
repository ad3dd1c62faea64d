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

// ServerConfig is the settings of a listener's links. Which of TLS and SASL are set makes the security
// protocol.
type ServerConfig struct {
	// TLS, unless nil, turns TLS on. It needs a certificate. See [ssl.Config]. For ClientAuth, Kafka's
	// "required" is RequireAndVerifyClientCert and its "requested" is VerifyClientCertIfGiven; both need
	// ClientCAs, or trust in Stores. A link ends when a certificate in its client's chain expires.
	TLS *tls.Config
	// Stores, unless nil, has keys or trust that replace those of TLS, and that follow their files. Trust
	// counts only where TLS.ClientAuth verifies certificates.
	Stores *certs.Stores
	// SASL, unless nil, has the mechanisms on offer.
	SASL []authenticator.ServerMechanism
	// AllowCleartext lets a password or a bearer token cross a link without TLS.
	AllowCleartext bool
	// APIVersions answers a client that asks before its login. See [sasl.ServerConfig].
	APIVersions []transport.APIVersion
	// CurrentAPIVersions, unless nil, is asked for that list instead, by each client that wants it. It runs on a goroutine
	// of its own, and may block until its context ends. An error ends the link without a reply.
	CurrentAPIVersions func(context.Context) ([]transport.APIVersion, error)
	// AnswerInOrder is for a server that takes several requests of a link at once, and answers each as Kafka does. A
	// renewal, or the close after a session's end, then waits until every earlier request has its reply.
	AnswerInOrder bool
	// FailureDelay is how long a refused login is held back, to slow guessing. The default is 100 ms, and
	// a negative value means none.
	FailureDelay time.Duration
	// SessionLifetime, if positive, is how long a login lasts at most, like connections.max.reauth.ms. It
	// needs SASL.
	SessionLifetime time.Duration
	// MapPrincipal, unless nil, replaces each link's principal. It runs once, after the handshake and the
	// login and before Ready, and its answer outlasts renewals. An anonymous client comes with an empty
	// principal, and an empty answer makes one.
	//
	// Each call has its own goroutine, and a context that ends with the link. An error or a panic ends that
	// link, with the cause that it would have in an [authenticator.ServerExchange]. The client sees a bare close.
	MapPrincipal func(ctx context.Context, peer transport.Peer) (string, error)
	// Layers go directly over the socket, below TLS, in this order. [channel.Stack] gives any other order.
	Layers []transport.Wrapper
	// Warnings are what loading these settings found amiss, one printable line each. Show them to the user.
	Warnings []string

	// Options have the selector's defaults, but for an idle timeout of 10 minutes.
	selector.Options
}

// String names the protocol. It keeps keys and credentials from being printed.
func (c ServerConfig) String() string { return protocolName(c.TLS != nil, c.SASL != nil) + " server" }

// GoString is [ServerConfig.String], so that %#v prints no secret either.
func (c ServerConfig) GoString() string { return "klink.ServerConfig(" + c.String() + ")" }

// Builder checks the settings, and returns the builder of their stack. Its links share TLS ticket keys.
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
		err = errors.New("SessionLifetime needs SASL, since a client can renew nothing else: set SASL, or leave it at zero")
	}
	return err
}
