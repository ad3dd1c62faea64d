package authenticatortest

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/testkit/conform"
)

// rig is the state that a check works with. The checks share their clients, because a new client may have to derive
// a key, which is slow.
type rig struct {
	*conform.Watch
	// ctx is cancelled when the suite ends, even if the suite abandons a call that hangs.
	ctx    context.Context
	config Config
	// client has the right secret, and wrongClient has the wrong one.
	client, wrongClient *client
	server              authenticator.ServerMechanism
	certificates        *certificates
	// links are passed to Start in the logins that do not go through the SASL layers.
	links links
	// encodings are the forms in which the right or the wrong secret could appear in a text.
	encodings []string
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
		encodings:    append(encodingsOf(config.Secret), encodingsOf(config.WrongSecret)...),
	}
	r.links = r.handshake(certificates.layers(certificates.client))
	r.client, r.wrongClient = r.newClient(config.Secret), r.newClient(config.WrongSecret)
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

// coldClient returns a client that has not cached a secret.
func (r *rig) coldClient() *client {
	if r.config.CachesSecret {
		return r.newClient(r.config.Secret)
	}
	return r.client
}

func (r *rig) scripted() bool { return r.config.Script != nil }

// script adapts [Config.Script] to [authenticator.ServerMechanism].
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
