// Package proxy gives any Kafka client secure links to a whole cluster. It is the library behind `klink proxy`.
//
//	brokers, err := config.Load("client.properties")
//	p, err := proxy.Listen(proxy.Config{Brokers: brokers})
//	err = p.Serve(ctx) // Plaintext clients bootstrap from 127.0.0.1:9092.
//
// Each client's link gets a link of its own to a broker. The proxy serves every broker on a port or a TLS name of its
// own, and replaces the brokers' addresses in their replies. The two sides of [Config] decide who the brokers see:
//
//   - If Brokers has a login or a certificate, they see the proxy, or the identity that As gives to the client.
//   - If neither side has SASL, a client's own SASL login passes through.
package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klink/klink"
	"github.com/klink/klink/observe"
	"github.com/klink/klink/proxy/internal/wire"
	"github.com/klink/klink/selector"
)

// Proxy relays clients to one cluster. Get one from [Listen]. Any goroutine may call its methods.
type Proxy struct {
	group      *selector.Group
	relays     map[*selector.Selector]*relay
	apis       *wire.APIs
	identities *identities
	directory  *directory
	monitor    *monitor
	// passThrough says that neither side has SASL, so that clients may log in to the brokers themselves.
	passThrough bool
	drainTime   time.Duration

	log    *slog.Logger
	faults *faultLog

	serving, draining atomic.Bool
	// background has the goroutines that Serve waits for.
	background sync.WaitGroup
}

// Listen checks the settings, and then opens the bootstrap port. It contacts no broker, so it succeeds while the
// cluster is down. The caller must call [Proxy.Serve] or [Proxy.Close].
//
// An error in the settings has the cause linkerr.Config.
func Listen(config Config) (*Proxy, error) {
	listen, err := config.check()
	if err != nil {
		return nil, err
	}
	log := cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	p := &Proxy{
		relays:      map[*selector.Selector]*relay{},
		passThrough: config.Brokers.SASL == nil && config.Clients.SASL == nil,
		drainTime:   cmp.Or(config.Drain, DefaultDrain),
		log:         log,
		faults:      newFaultLog(log),
	}
	p.directory = &directory{
		host: config.Advertise, ports: config.Ports, log: log, faults: p.faults, nodes: map[int32]*node{},
	}
	if config.SNI != "" {
		if p.directory.sni, err = parseSNI(config.SNI); err != nil {
			return nil, err
		}
	}
	if p.apis, err = wire.NewAPIs(config.Deny); err != nil {
		return nil, badConfig("the APIs to deny: %w", err)
	}
	if p.identities, err = newIdentities(config, listen.IP.IsLoopback()); err != nil {
		return nil, err
	}
	if p.monitor, err = newMonitor(p, config); err != nil {
		return nil, err
	}
	if p.group, err = klink.NewServerGroup(p.serverConfig(config), config.groupSize()); err != nil {
		return nil, errors.Join(err, p.monitor.client.Close())
	}
	for _, sel := range p.group.Selectors() {
		p.relays[sel] = &relay{Proxy: p, sel: sel, sides: map[string]*side{}}
	}
	if p.directory.listeners, err = newListeners(p.group, *listen); err != nil {
		return nil, errors.Join(fmt.Errorf("klink: %w", err), p.Close())
	}
	return p, nil
}

func (p *Proxy) serverConfig(config Config) klink.ServerConfig {
	clients := config.Clients
	clients.Options = config.selectorOptions()
	clients.CurrentAPIVersions, clients.AnswerInOrder = p.monitor.currentVersions, true
	// A mapped principal is known only after the login. The relay checks every principal then.
	if len(config.As) > 0 && clients.MapPrincipal == nil {
		clients.SASL = p.identities.refuseUnlisted(clients.SASL)
	}
	return clients
}

// Addr returns the address that the bootstrap port is open on.
func (p *Proxy) Addr() net.Addr { return new(p.directory.listeners.bootstrap) }

// Serve relays until ctx ends, and then drains and closes the proxy:
//
//  1. [Proxy.Ready] starts to fail. Clients, new ones too, are served until none has been connected for a second, or
//     [Config.Drain] has passed.
//  2. No further request is read. For up to 30 s, those in flight get their replies, and the brokers read the last
//     records with acks=0.
//
// It returns nil after that, and after [Proxy.Close]. It may be called once.
func (p *Proxy) Serve(ctx context.Context) error {
	if p.serving.Swap(true) {
		return errors.New("klink: Serve has been called before")
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	p.log.Info("listening", "addr", p.Addr().String())
	p.background.Go(func() { p.monitor.run(running) })
	p.background.Go(func() {
		select {
		case <-ctx.Done():
			p.drain(running)
		case <-running.Done():
		}
	})
	err := p.group.Run(running, func(ctx context.Context, sel *selector.Selector) error {
		return p.relays[sel].run(ctx)
	})
	stop()
	p.background.Wait()
	return cmp.Or(err, p.Close())
}

// Close closes every port and link at once, without a drain.
func (p *Proxy) Close() error {
	p.draining.Store(true)
	return errors.Join(p.group.Close(), p.monitor.client.Close())
}

// Ready returns nil if a broker answered the proxy's last check, and the proxy is not draining. Checks are 10 s apart.
func (p *Proxy) Ready() error {
	if p.draining.Load() {
		return errors.New("the proxy is stopping")
	}
	return p.monitor.lastCheck()
}

// Live returns nil if each of the proxy's loops responds before ctx ends. It does not depend on the cluster.
func (p *Proxy) Live(ctx context.Context) error {
	responded := make(chan struct{}, len(p.relays))
	for sel := range p.relays {
		// In a drain, the loops that have no clients end first.
		if err := sel.Post(func() { responded <- struct{}{} }); err != nil {
			if !p.draining.Load() {
				return err
			}
			continue
		}
		select {
		case <-responded:
		case <-ctx.Done():
			return fmt.Errorf("a loop of the proxy does not respond: %w", ctx.Err())
		}
	}
	return nil
}

// Stats returns the counts of the relayed links, to clients and to brokers together. Its certificate expiry and its
// reloads cover the settings of both sides, but not those in [Config.As].
func (p *Proxy) Stats() observe.Stats {
	stats, own := p.group.Stats(), p.monitor.client.Stats()
	if end := own.CertificateExpiry; !end.IsZero() &&
		(stats.CertificateExpiry.IsZero() || end.Before(stats.CertificateExpiry)) {
		stats.CertificateExpiry = end
	}
	stats.Reloads.Failed += own.Reloads.Failed
	stats.Reloads.Failing = stats.Reloads.Failing || own.Reloads.Failing
	return stats
}
