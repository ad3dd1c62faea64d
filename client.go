package klink

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"slices"
	"time"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/hostport"
	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/plaintext"
	"github.com/klink/klink/transport/sasl"
	"github.com/klink/klink/transport/ssl"
)

// Config holds the settings of a client's links. The security protocol depends on which of TLS and SASL are set:
// see [Config.Protocol].
type Config struct {
	// Brokers are the bootstrap addresses. A selector or a dialer does not connect to them until the caller asks.
	Brokers []string
	// ClientID is the client id in the requests that klink itself sends, such as those of a login.
	// The default is "klink".
	ClientID string
	// TLS, unless nil, turns TLS on. An empty tls.Config trusts the system's roots. See [ssl.Config].
	TLS *tls.Config
	// Stores, unless nil, supplies keys or trusted CAs that replace those in TLS, which must be set too. The stores are
	// reloaded when their files change.
	Stores *certs.Stores
	// NameCheck says how the host that was dialled is compared with the names in the broker's certificate.
	NameCheck certs.NameCheck
	// SASL, unless nil, is the mechanism to log in with.
	SASL authenticator.Mechanism
	// RenewAfter, if positive, makes a link renew (re-authenticate) its session earlier than it otherwise would.
	// See [sasl.ClientConfig].
	RenewAfter time.Duration
	// AllowCleartext allows a password or a bearer token to be sent over a link without TLS.
	AllowCleartext bool
	// Layers are stacked in this order, above the socket and below TLS. For any other order, use [channel.Stack].
	Layers []transport.Wrapper
	// Warnings are the problems found while these settings were loaded, one printable line each. Show them to the user.
	Warnings []string
	// Dialect is the config.Dialect in which these settings were loaded, if any. The probe uses that dialect's keys
	// when it suggests settings.
	Dialect string

	selector.Options
}

// Protocol returns the value that Kafka's security.protocol would have.
func (c Config) Protocol() string { return protocolName(c.TLS != nil, c.SASL != nil) }

// String names the protocol, the mechanism, the brokers and the forward proxy. It prints no key or credential.
func (c Config) String() string {
	var brokers []string
	for _, addr := range c.Brokers {
		brokers = append(brokers, hostport.WithoutUserInfo(addr))
	}
	var with, via string
	if c.SASL != nil {
		with = " with " + c.SASL.Name()
	}
	if proxy := c.Via.String(); proxy != "" {
		via = " via " + proxy
	}
	return fmt.Sprintf("%s%s to %q%s", c.Protocol(), with, brokers, via)
}

// GoString is [Config.String], so that %#v prints no secret either.
func (c Config) GoString() string { return "klink.Config(" + c.String() + ")" }

// Builder checks the settings, and returns a builder for their stack of layers. The links of one builder share a
// cache of TLS sessions.
//
// The builder does not include Via and ConnectTo. If you use [selector.WithBuilder], also pass those two
// to [selector.WithRoute].
func (c Config) Builder() (channel.Builder, error) {
	if err := c.check(); err != nil {
		return nil, atConfig(err)
	}
	wrappers := slices.Clone(c.Layers)
	if c.TLS != nil {
		wrappers = append(wrappers, ssl.Client(ssl.Config{TLS: c.TLS, Stores: c.Stores, NameCheck: c.NameCheck}))
	}
	if c.SASL != nil {
		wrappers = append(wrappers, sasl.Client(sasl.ClientConfig{
			Mechanism: c.SASL, ClientID: c.ClientID, RenewAfter: c.RenewAfter, MechanismTimeout: c.SetupTimeout,
			AllowCleartext: c.AllowCleartext,
		}))
	}
	return channel.Stack(plaintext.New, wrappers...), nil
}

func (c Config) check() error {
	err := cmp.Or(saslsession.CheckClientID(c.ClientID), checkStack(c.Layers, c.TLS, c.Stores))
	if err == nil && c.SASL != nil {
		err = saslsession.CheckName(c.SASL.Name())
	}
	return err
}

// checkStack makes the checks that clients and servers have in common.
func checkStack(layers []transport.Wrapper, tlsConfig *tls.Config, stores *certs.Stores) error {
	switch {
	case stores != nil && tlsConfig == nil:
		return badConfig("Stores is set and TLS is nil, so links would not be encrypted: set TLS to &tls.Config{}")
	case slices.ContainsFunc(layers, func(wrap transport.Wrapper) bool { return wrap == nil }):
		return badConfig("Layers has a nil entry")
	default:
		return nil
	}
}

func protocolName(hasTLS, hasSASL bool) string {
	name := "PLAINTEXT"
	if hasTLS {
		name = "SSL"
	}
	if hasSASL {
		return "SASL_" + name
	}
	return name
}
