// Package oauthbearer is SASL/OAUTHBEARER (RFC 7628). Most users call [New] with [ClientCredentials]:
//
//	endpoint := oauthbearer.Endpoint{URL: "https://login.example.com/token", Scope: "kafka"}
//	source := oauthbearer.ClientCredentials(endpoint, clientID, secret)
//	mechanism, err := oauthbearer.New(oauthbearer.Config{Source: source})
//	klink.Config{TLS: tlsConfig, SASL: mechanism}
//
// [ClientAssertion], [JWTBearer], [RefreshToken] and [Password] are the other grants. [AzureManagedIdentity], [Static],
// [File], [From], [TokenSource] and [Unsigned] are the other sources of tokens. [Server] checks logins.
//
// Anyone who sees a bearer token can use it. So the client and the server refuse a link without TLS, unless the user
// has set AllowCleartext.
package oauthbearer

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/text/redact"
	"github.com/klink/klink/linkerr"
)

const (
	mechanismName = "OAUTHBEARER"
	refusalAdvice = "for a token, check its issuer, audience, scope and expiry, and the extensions"
)

// Config says how to log in.
type Config struct {
	// Source gives the tokens. It must be set.
	Source Source
	// Extensions are sent with each token, such as Confluent Cloud's logicalCluster. A name must have only ASCII
	// letters, and must not be "auth". A value must be printable ASCII, and must not be empty.
	Extensions map[string]string
	// RefreshAfter is the age after which a login fetches a new token, even if the old one is far from its expiry. If
	// it is zero, only the expiry decides.
	RefreshAfter time.Duration
}

// New returns the mechanism that logs in with the source's tokens. It fetches nothing until the first login. All links
// that use the mechanism share one token. It does not need to be closed. The error has the cause config.
func New(config Config) (authenticator.Mechanism, error) {
	source, extensions := config.Source, maps.Clone(config.Extensions)
	switch {
	case source.err != nil:
		return nil, linkerr.New(linkerr.Config, source.err)
	case source.fetch == nil:
		return nil, linkerr.Errorf(linkerr.Config, "OAUTHBEARER has no source of tokens")
	case config.RefreshAfter < 0:
		return nil, linkerr.Errorf(linkerr.Config, "RefreshAfter is negative")
	}
	if err := checkExtensions(extensions); err != nil {
		return nil, linkerr.New(linkerr.Config, err)
	}
	tokens := &cache{source: source, refreshAfter: config.RefreshAfter}
	mechanism := client(func(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
		if err := link.CheckPrivate(); err != nil {
			return nil, err
		}
		bearer, err := tokens.get(ctx, link.SessionExpiry)
		if err != nil {
			return nil, err
		}
		return logIn(bearer, extensions, tokens.refused), nil
	})
	if source.fixed {
		return mechanism, nil
	}
	return rotatingClient{mechanism, tokens.revision}, nil
}

type rotatingClient struct {
	client
	revision func(context.Context) uint64
}

func (c rotatingClient) Revision(ctx context.Context) uint64 { return c.revision(ctx) }

// client is a function so that printing it shows no token.
type client func(context.Context, authenticator.Link) (authenticator.Exchange, error)

func (client) Name() string { return mechanismName }

func (client) Advice() string { return refusalAdvice }

func (c client) Start(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
	return c(ctx, link)
}

// logIn implements RFC 7628, section 3.2. An empty challenge means success. Any other challenge is a refusal: the
// client acknowledges it, and the server then fails the login.
func logIn(bearer string, extensions map[string]string, onRefusal func(bearer string)) authenticator.ExchangeFunc {
	var refusal error
	return func(_ context.Context, challenge []byte) ([]byte, bool, error) {
		switch {
		case refusal != nil:
			return nil, false, refusal
		case challenge == nil:
			return encodeMessage(bearer, extensions), false, nil
		case len(challenge) == 0:
			return nil, true, nil
		}
		onRefusal(bearer)
		reason := redact.Token(bearer)(string(challenge))
		failure := linkerr.Errorf(linkerr.BadCredentials, "the server refused the token: %s",
			cmp.Or(reason, "no reason can be shown"))
		failure.Hint = refusalAdvice
		refusal = failure
		if reason != string(challenge) {
			// The reason quotes the token. Do not acknowledge it: the server's answer would repeat the reason, and the
			// token could reach a log.
			return nil, false, refusal
		}
		return []byte(separator), false, nil
	}
}
