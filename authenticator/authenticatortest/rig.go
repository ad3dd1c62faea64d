package authenticatortest

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/testkit/conform"
)

// rig is what a check works with. The checks share their clients, since a new one may have a key to derive.
type rig struct {
	*conform.Watch
	// ctx ends with the suite, also if that gives up on a call.
	ctx    context.Context
	config Config
	// client has the right secret, and stranger the wrong one.
	client, stranger *client
	server           authenticator.ServerMechanism
	certificates     *certificates
	// links are what the halves are told in a login that is carried by hand.
	links links
	// traces are the ways in which either secret could be written.
	traces []string
}

// client is a mechanism whose source can be changed.
type client struct {
	authenticator.Mechanism
	source atomic.Pointer[Source]
	asked  atomic.Int64
}

func (c *client) use(source Source) { c.source.Store(&source) }

func always(secret string) Source {
	return func(context.Context) (string, error) { return secret, nil }
}

func newRig(ctx context.Context, w *conform.Watch, config Config, certificates *certificates) *rig {
	first := "A"
	if config.Secret[:1] == first {
		first = "B"
	}
	config.WrongSecret = cmp.Or(config.WrongSecret, first+config.Secret[1:])
	config.NeedsTLS = config.NeedsTLS || config.BindsCertificate || config.BindsConnection
	r := &rig{
		Watch:        w,
		ctx:          ctx,
		config:       config,
		server:       config.Server,
		certificates: certificates,
		traces:       append(tracesOf(config.Secret), tracesOf(config.WrongSecret)...),
	}
	r.links = r.handshake(certificates.layers(certificates.client))
	r.client, r.stranger = r.newClient(config.Secret), r.newClient(config.WrongSecret)
	if r.scripted() {
		r.server = script{r.client.Name(), config.Script}
	}
	return r
}

func (r *rig) newClient(secret string) *client {
	c := new(client)
	c.use(always(secret))
	r.Call("the Config", "Client", func() {
		c.Mechanism = r.config.Client(func(ctx context.Context) (string, error) {
			c.asked.Add(1)
			return (*c.source.Load())(ctx)
		})
	})
	if c.Mechanism == nil {
		r.Failf(logsIn, "Config.Client returned nil")
	}
	return c
}

// coldClient returns a client that has no secret yet.
func (r *rig) coldClient() *client {
	if r.config.CachesSecret {
		return r.newClient(r.config.Secret)
	}
	return r.client
}

func (r *rig) scripted() bool { return r.config.Script != nil }

// script makes a server's half of [Config.Script].
type script struct {
	name  string
	start func() authenticator.ServerExchangeFunc
}

func (s script) Name() string { return s.name }

func (s script) Start(_ context.Context, link authenticator.Link) (authenticator.ServerExchange, error) {
	script := s.start()
	step := func(ctx context.Context, response []byte) ([]byte, *authenticator.Identity, error) {
		return script(authenticator.WithLink(ctx, link), response)
	}
	return authenticator.ServerExchangeFunc(step), nil
}
