package authenticatortest_test

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/authenticatortest"
)

const secret = "correct horse"

type (
	clientStep = authenticator.ExchangeFunc
	serverStep = authenticator.ServerExchangeFunc
)

// parts make a correct mechanism, until a test replaces one of them. The client says hello, the server prompts, and the
// client sends its secret in base64.
type parts struct {
	clientName, serverName   string
	clientCheck, serverCheck func(authenticator.Link) error
	fetch                    func(context.Context, authenticatortest.Source) (string, error)
	client                   func(secret string) authenticator.Exchange
	server                   func() serverStep
	checkPrompt              func(prompt []byte) error
	verify                   func(given string) (*authenticator.Identity, error)
	config                   authenticatortest.Config
}

func encode(secret string) string { return base64.StdEncoding.EncodeToString([]byte("=" + secret)) }

func soundParts() *parts {
	p := &parts{
		clientName: "X-TEST", serverName: "X-TEST",
		clientCheck: authenticator.Link.CheckPrivate, serverCheck: authenticator.Link.CheckPrivate,
		fetch: func(ctx context.Context, source authenticatortest.Source) (string, error) { return source(ctx) },
		checkPrompt: func(prompt []byte) error {
			if string(prompt) != "secret?" {
				return errors.New("no prompt")
			}
			return nil
		},
		verify: func(given string) (*authenticator.Identity, error) {
			if given != encode(secret) {
				return nil, errors.New("wrong secret")
			}
			return &authenticator.Identity{Principal: "alice"}, nil
		},
	}
	p.client = func(secret string) authenticator.Exchange {
		return clientStep(func(_ context.Context, challenge []byte) ([]byte, bool, error) {
			if challenge == nil {
				return []byte("hello"), false, nil
			}
			return []byte(encode(secret)), true, p.checkPrompt(challenge)
		})
	}
	p.server = func() serverStep {
		greeted := false
		return func(_ context.Context, response []byte) ([]byte, *authenticator.Identity, error) {
			if !greeted && string(response) == "hello" {
				greeted = true
				return []byte("secret?"), nil, nil
			}
			identity, err := p.verify(string(response))
			return nil, identity, err
		}
	}
	p.config = authenticatortest.Config{
		Client:    func(source authenticatortest.Source) authenticator.Mechanism { return clientHalf{p, source} },
		Server:    serverHalf{p},
		Secret:    secret,
		Principal: "alice",
	}
	return p
}

type clientHalf struct {
	*parts
	source authenticatortest.Source
}

func (c clientHalf) Name() string { return c.clientName }

func (c clientHalf) Start(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
	if err := c.clientCheck(link); err != nil {
		return nil, err
	}
	secret, err := c.fetch(ctx, c.source)
	return c.client(secret), err
}

type serverHalf struct{ *parts }

func (s serverHalf) Name() string { return s.serverName }

func (s serverHalf) Start(_ context.Context, link authenticator.Link) (authenticator.ServerExchange, error) {
	return s.server(), s.serverCheck(link)
}

// verdictOn runs the suite on altered parts. Its timeouts take no real time.
func verdictOn(t *testing.T, alter func(*parts)) (err error) {
	synctest.Test(t, func(*testing.T) {
		p := soundParts()
		alter(p)
		err = authenticatortest.TestMechanism(p.config)
		time.Sleep(time.Hour) // Let an abandoned check run to its end.
	})
	return err
}

func TestCorrectMechanismsPass(t *testing.T) {
	for name, alter := range map[string]func(*parts){
		"with a server": func(*parts) {},
		"with a script": func(p *parts) { p.config.Server, p.config.Script = nil, p.server },
		"that ignores its prompt": func(p *parts) {
			p.checkPrompt, p.config.IgnoresChallenges = func([]byte) error { return nil }, true
		},
		"that counts on no step following its last": func(p *parts) {
			client := p.client
			p.client = func(secret string) authenticator.Exchange {
				steps, next := []authenticator.Exchange{client(secret), client(secret)}, -1
				return clientStep(func(ctx context.Context, challenge []byte) ([]byte, bool, error) {
					next++
					return steps[next].Step(ctx, challenge)
				})
			}
		},
		"that reads its secret once": func(p *parts) {
			p.config.CachesSecret = true
			p.config.Client = func(source authenticatortest.Source) authenticator.Mechanism {
				secret, err := source(context.Background())
				return clientHalf{p, func(context.Context) (string, error) { return secret, err }}
			}
		},
	} {
		require.NoError(t, verdictOn(t, alter), name)
	}
}

func TestAnIncompleteConfigIsRefused(t *testing.T) {
	for _, c := range []struct {
		want  string
		alter func(*parts)
	}{
		{"Client and Principal", func(p *parts) { p.config = authenticatortest.Config{} }},
		{"either Server or Script", func(p *parts) { p.config.Server = nil }},
		{"and not both", func(p *parts) { p.config.Script = p.server }},
		{"at least 8 bytes", func(p *parts) { p.config.Secret = "short" }},
		{"Certificate is empty", func(p *parts) { p.config.Certificate = new(tls.Certificate) }},
		{"at least 8 bytes", func(p *parts) { p.config.WrongSecret = "short" }},
	} {
		assert.ErrorContains(t, verdictOn(t, c.alter), c.want)
	}
}
