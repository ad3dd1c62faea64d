package proxy

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

// identity is who the brokers see on a link.
type identity struct {
	// principal is the key in [Config.As]. It is empty for the proxy's own identity.
	principal string
	options   []selector.LinkOption
}

// identities decides which identity each client uses.
type identities struct {
	own         *identity
	byPrincipal map[string]*identity

	brokers klink.Config
	// exposed says that other hosts can connect without authenticating, and that AllowAnonymous is not set.
	exposed bool
}

func newIdentities(c Config, loopback bool) (*identities, error) {
	all := &identities{
		byPrincipal: map[string]*identity{},
		brokers:     c.Brokers,
		exposed:     !loopback && !c.AllowAnonymous && !authenticatesClients(c.Clients),
	}
	err := all.checkLending()
	if err != nil {
		return nil, err
	}
	if all.own, err = newIdentity("", c.Brokers, c.Brokers); err != nil {
		return nil, err
	}
	for principal, security := range c.As {
		switch {
		case principal == "":
			return nil, badConfig("an identity is given for an empty principal")
		// A cluster advertises other addresses on each of its listeners, and the proxy follows only one listener.
		case security.Protocol() != c.Brokers.Protocol():
			return nil, badConfig("the identity of %q has the protocol %s, and the proxy's own has %s",
				principal, security.Protocol(), c.Brokers.Protocol())
		}
		if all.byPrincipal[principal], err = newIdentity(principal, security, c.Brokers); err != nil {
			return nil, fmt.Errorf("the identity of %q: %w", principal, err)
		}
	}
	return all, nil
}

func newIdentity(principal string, security, brokers klink.Config) (*identity, error) {
	builder, err := security.Builder()
	return &identity{principal: principal, options: []selector.LinkOption{
		selector.WithBuilder(builder),
		selector.WithRoute(brokers.Via, brokers.ConnectTo),
		selector.WithBuffers(brokers.SendBuffer, brokers.ReceiveBuffer),
	}}, err
}

func authenticatesClients(clients klink.ServerConfig) bool {
	return clients.SASL != nil || clients.TLS != nil && clients.TLS.ClientAuth == tls.RequireAndVerifyClientCert
}

// checkLending refuses to lend a login or a certificate to strangers. The settings can gain a key store when their file
// is reloaded, so the relay calls it again after each handshake with a broker.
func (all *identities) checkLending() error {
	if !all.exposed || !hasCredentials(all.brokers) {
		return nil
	}
	failure := badConfig("%w", ErrAnonymous)
	failure.Hint = "listen on loopback, make clients log in or show a certificate, or set AllowAnonymous"
	return failure
}

func hasCredentials(c klink.Config) bool {
	material, _ := c.Stores.Current() // After an error it is the last good material, which links still use.
	return c.SASL != nil || len(material.Identities) > 0 ||
		c.TLS != nil && (len(c.TLS.Certificates) > 0 || c.TLS.GetClientCertificate != nil)
}

// of returns the identity for a client's principal, which is empty if the client has not authenticated.
func (all *identities) of(principal string) (*identity, error) {
	if len(all.byPrincipal) == 0 {
		return all.own, nil
	}
	if listed := all.byPrincipal[principal]; listed != nil {
		return listed, nil
	}
	message := fmt.Sprintf("The proxy has no identity for the principal %.200q", principal)
	failure := linkerr.New(linkerr.BadCredentials, &authenticator.Refusal{Message: message})
	failure.Hint = "give that principal an identity, or have the client log in as one that is listed"
	return nil, failure
}

// refuseUnlisted has the mechanisms refuse a principal without an identity. Its client then gets a reason and stops,
// where a bare close after the login would make it try again for ever.
func (all *identities) refuseUnlisted(mechanisms []authenticator.ServerMechanism) []authenticator.ServerMechanism {
	mechanisms = slices.Clone(mechanisms)
	for i, mechanism := range mechanisms {
		mechanisms[i] = listedOnly{mechanism, all}
	}
	return mechanisms
}

type listedOnly struct {
	authenticator.ServerMechanism
	identities *identities
}

func (m listedOnly) Start(ctx context.Context, link authenticator.Link) (authenticator.ServerExchange, error) {
	exchange, err := m.ServerMechanism.Start(ctx, link)
	if err != nil {
		return nil, err
	}
	step := func(ctx context.Context, response []byte) ([]byte, *authenticator.Identity, error) {
		challenge, proved, err := exchange.Step(ctx, response)
		if err == nil && proved != nil {
			if _, err := m.identities.of(proved.Principal); err != nil {
				return nil, nil, err
			}
		}
		return challenge, proved, err
	}
	return authenticator.ServerExchangeFunc(step), nil
}
