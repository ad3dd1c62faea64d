// Package klink opens secure links to Kafka brokers. A link is one connection, with its TLS handshake and its SASL
// login. A [Config] describes the security, and there are two ways to use it.
//
// To keep the Kafka client that you have, turn off its own TLS and SASL and give it a [Dialer]:
//
//	dialer, err := klink.NewDialer(config)
//	client, err := kgo.NewClient(kgo.SeedBrokers(config.Brokers...), kgo.Dialer(dialer.DialContext))
//
// To run any number of links on one goroutine, poll a selector:
//
//	sel, err := klink.NewSelector(klink.Config{TLS: &tls.Config{}, SASL: scram.SHA512("alice", password)})
//	err = sel.Connect("1", "broker-1:9093")
//	for {
//		got, err := sel.Poll(ctx, time.Second)
//		for _, r := range got.Ready { sel.Send(r.ID, request) }
//		for _, r := range got.Receives { handle(r.ID, r.Payload) }
//		for _, d := range got.Disconnected { retry(d.ID, d.Err) }
//	}
//
// If the broker limits the lifetime of a SASL session, the link logs in again on the same connection. Kafka calls this
// re-authentication (KIP-368), and klink calls it a renewal.
//
// [NewServerSelector] is the broker's side of a link, for gateways and test doubles. Every failure of a link is a
// [*linkerr.Error], which names the stage that failed, the cause and a fix.
package klink

import (
	"cmp"
	"errors"
	"time"

	"github.com/klink/klink/internal/tlsconf"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/observe"
	"github.com/klink/klink/selector"
)

// serverIdleTimeout is Kafka's default. It is a minute longer than a client's, so that the client closes first.
const serverIdleTimeout = 10 * time.Minute

// NewSelector returns a selector whose links are clients.
func NewSelector(config Config) (*selector.Selector, error) {
	config = config.withStatsSources()
	builder, err := config.Builder()
	if err != nil {
		return nil, err
	}
	return selector.New(builder, config.Options)
}

// NewGroup returns size selectors whose links are clients. With a size of zero there is one for each core.
// See [selector.NewGroup].
func NewGroup(config Config, size int) (*selector.Group, error) {
	config = config.withStatsSources()
	builder, err := config.Builder()
	if err != nil {
		return nil, err
	}
	return selector.NewGroup(builder, config.Options, size)
}

// NewServerSelector returns a selector whose links are servers. Give it a listener with [selector.Selector.Listen].
func NewServerSelector(config ServerConfig) (*selector.Selector, error) {
	config = config.withDefaults()
	builder, err := config.Builder()
	if err != nil {
		return nil, err
	}
	return selector.New(builder, config.Options)
}

// NewServerGroup is [NewGroup] for links that are servers. Give it a listener with [selector.Group.Listen].
func NewServerGroup(config ServerConfig, size int) (*selector.Group, error) {
	config = config.withDefaults()
	builder, err := config.Builder()
	if err != nil {
		return nil, err
	}
	return selector.NewGroup(builder, config.Options, size)
}

func (c ServerConfig) withDefaults() ServerConfig {
	if c.TLS != nil && c.CertificateExpiry == nil {
		c.TLS, c.CertificateExpiry = tlsconf.WatchServer(c.TLS, c.Stores)
	}
	if c.Reloads == nil {
		c.Reloads = c.Stores.Reloads
	}
	c.IdleTimeout = cmp.Or(c.IdleTimeout, serverIdleTimeout)
	return c
}

func (c Config) withStatsSources() Config {
	if c.TLS != nil && c.CertificateExpiry == nil {
		c.TLS, c.CertificateExpiry = tlsconf.WatchClient(c.TLS, c.Stores)
	}
	if c.Reloads == nil {
		c.Reloads = c.reloads
	}
	return c
}

// reloads adds up the reload counts of the stores and of the mechanism. Mechanisms from package config have them.
func (c Config) reloads() observe.Reloads {
	sum := c.Stores.Reloads()
	if mechanism, ok := c.SASL.(interface{ Reloads() observe.Reloads }); ok {
		login := mechanism.Reloads()
		sum.Failed, sum.Failing = sum.Failed+login.Failed, sum.Failing || login.Failing
	}
	return sum
}

func badConfig(reason string) error {
	return atConfig(errors.New(reason))
}

func atConfig(err error) error { return linkerr.From(err, linkerr.Config).At("", linkerr.StageConfig) }
