package authenticatortest_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/authenticatortest"
	"github.com/klink/klink/linkerr"
)

func anyLink(authenticator.Link) error { return nil }

// afterVerify alters the server's verdict on a secret.
func afterVerify(
	change func(given string, identity *authenticator.Identity, err error) (*authenticator.Identity, error),
) func(*parts) {
	return func(p *parts) {
		verify := p.verify
		p.verify = func(given string) (*authenticator.Identity, error) {
			identity, err := verify(given)
			return change(given, identity, err)
		}
	}
}

type openExchange struct {
	authenticator.Exchange
	key []byte
}

type openClient struct {
	clientHalf
	password string
}

type openServer struct {
	serverHalf
	passwords map[string]string
}

var brokenMechanisms = []struct {
	name, rule, detail string
	alter              func(*parts)
}{
	{"has a name in lower case", "name", "not a valid SASL name", func(p *parts) { p.clientName = "x-test" }},
	{"has two names", "name", "X-OTHER", func(p *parts) { p.serverName = "X-OTHER" }},
	{"names another principal", "logs-in", `succeeded as "bob"`, func(p *parts) {
		p.verify = func(string) (*authenticator.Identity, error) {
			return &authenticator.Identity{Principal: "bob"}, nil
		}
	}},
	{"never gives an identity", "logs-in", "before the server had accepted", func(p *parts) {
		p.verify = func(string) (*authenticator.Identity, error) { return nil, nil }
	}},
	{"gives no exchange", "logs-in", "neither", func(p *parts) {
		p.client = func(string) authenticator.Exchange { return nil }
	}},
	{"never ends", "logs-in", "does not end", func(p *parts) {
		p.verify = func(string) (*authenticator.Identity, error) { return nil, nil }
		p.client = func(string) authenticator.Exchange {
			return clientStep(func(context.Context, []byte) ([]byte, bool, error) { return []byte("more"), false, nil })
		}
	}},
	{"gives an identity that has expired", "logs-in", "SASL layers", afterVerify(
		func(_ string, identity *authenticator.Identity, err error) (*authenticator.Identity, error) {
			if identity != nil {
				identity.Expiry = time.Now().Add(-time.Minute)
			}
			return identity, err
		})},
	{"takes any secret", "refuses", "accepted", func(p *parts) {
		p.verify = func(string) (*authenticator.Identity, error) {
			return &authenticator.Identity{Principal: "alice"}, nil
		}
	}},
	{"refuses with another cause", "refuses", "timeout", afterVerify(
		func(_ string, identity *authenticator.Identity, err error) (*authenticator.Identity, error) {
			if err != nil {
				err = linkerr.New(linkerr.Timeout, err)
			}
			return identity, err
		})},
	{"asks for the secret and keeps the first", "fresh-secret", "accepted", func(p *parts) {
		p.config.Client = func(source authenticatortest.Source) authenticator.Mechanism {
			first := sync.OnceValues(func() (string, error) { return source(context.Background()) })
			return clientHalf{p, func(ctx context.Context) (string, error) { _, _ = source(ctx); return first() }}
		}
	}},
	{"drops the error of its source", "fresh-secret", "not credentials-unavailable", func(p *parts) {
		p.fetch = func(ctx context.Context, source authenticatortest.Source) (string, error) {
			secret, _ := source(ctx)
			return secret, nil
		}
	}},
	{"has one client's exchange", "separate-logins", "alternate", func(p *parts) {
		var latest atomic.Pointer[string]
		client := p.client
		p.client = func(secret string) authenticator.Exchange {
			latest.Store(&secret)
			return clientStep(func(ctx context.Context, challenge []byte) ([]byte, bool, error) {
				return client(*latest.Load()).Step(ctx, challenge)
			})
		}
	}},
	{"has one server's exchange", "separate-logins", "alternate", func(p *parts) {
		var latest serverStep
		server := p.server
		p.server = func() serverStep {
			latest = server()
			return func(ctx context.Context, response []byte) ([]byte, *authenticator.Identity, error) {
				return latest(ctx, response)
			}
		}
	}},
	{"takes one login at a time", "separate-logins", "in parallel", func(p *parts) {
		var busy atomic.Bool
		p.serverCheck = func(authenticator.Link) error {
			if busy.Swap(true) {
				return errors.New("busy")
			}
			time.Sleep(time.Millisecond)
			busy.Store(false)
			return nil
		}
	}},
	{"ignores its context", "context", "Start of the client's half has not returned", func(p *parts) {
		p.fetch = func(_ context.Context, source authenticatortest.Source) (string, error) {
			return source(context.Background())
		}
	}},
	{"sends its secret without TLS", "cleartext", "the client's half", func(p *parts) { p.clientCheck = anyLink }},
	{"invites a secret without TLS", "cleartext", "the server's half", func(p *parts) { p.serverCheck = anyLink }},
	{"refuses cleartext with another cause", "cleartext", "no TLS", func(p *parts) {
		p.clientCheck = func(link authenticator.Link) error {
			if link.CheckPrivate() != nil {
				return errors.New("no TLS")
			}
			return nil
		}
	}},
	{"ignores AllowCleartext", "cleartext", "with AllowCleartext", func(p *parts) {
		p.clientCheck = func(link authenticator.Link) error { link.AllowCleartext = false; return link.CheckPrivate() }
	}},
	{"takes any prompt", "bad-input", "server's message number 1", func(p *parts) {
		p.checkPrompt = func([]byte) error { return nil }
	}},
	{"takes the start of a secret", "bad-input", "client's message number 2", afterVerify(
		func(given string, identity *authenticator.Identity, err error) (*authenticator.Identity, error) {
			if right := encode(secret); given == right[:len(right)/2] {
				return &authenticator.Identity{Principal: "alice"}, nil
			}
			return identity, err
		})},
	{"slices a short prompt", "no-panic", "Step of the client's exchange", func(p *parts) {
		check := p.checkPrompt
		p.checkPrompt = func(prompt []byte) error { _ = prompt[3]; return check(prompt) }
	}},
	{"quotes a wrong secret", "no-secret", "an error", afterVerify(
		func(given string, identity *authenticator.Identity, err error) (*authenticator.Identity, error) {
			if err != nil {
				err = fmt.Errorf("%q is wrong", given)
			}
			return identity, err
		})},
	{"has the secret in its exchange", "no-secret", "client's exchange", func(p *parts) {
		client := p.client
		p.client = func(secret string) authenticator.Exchange { return &openExchange{client(secret), []byte(secret)} }
	}},
	{"has the secret in its client", "no-secret", "client's half", func(p *parts) {
		p.config.Client = func(source authenticatortest.Source) authenticator.Mechanism {
			return openClient{clientHalf{p, source}, secret}
		}
	}},
	{"has the secret in its server", "no-secret", "server's half", func(p *parts) {
		p.config.Server = openServer{serverHalf{p}, map[string]string{"alice": secret}}
	}},
	{"cannot renew", "renews", "renewed 0 times", func(p *parts) {
		p.clientCheck = func(link authenticator.Link) error {
			if !link.SessionExpiry.IsZero() {
				return errors.New("once is enough")
			}
			return link.CheckPrivate()
		}
	}},
}

func TestEachBrokenMechanismIsCaughtByItsRule(t *testing.T) {
	for _, broken := range brokenMechanisms {
		t.Run(broken.name, func(t *testing.T) {
			err := verdictOn(t, broken.alter)
			assert.ErrorContains(t, err, "rule "+strconv.Quote(broken.rule))
			assert.ErrorContains(t, err, broken.detail)
		})
	}
}
