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
// Whoever sees a bearer token can use it, so both halves refuse a link without TLS unless the user has allowed it.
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
	// Extensions are sent with each token, such as Confluent Cloud's logicalCluster. A name is made of ASCII
	// letters and is not "auth"; a value is printable ASCII and not empty.
	Extensions map[string]string
	// RefreshAfter is the age at which a token is replaced at the latest. With zero, its expiry alone decides.
	RefreshAfter time.Duration
}

// New returns the mechanism that logs in with the source's tokens. It fetches nothing yet. All links that
// share the mechanism share one token, and it needs no closing. The error has the cause config.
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

// logIn follows RFC 7628, section 3.2: an empty challenge is success, and any other is a refusal, which the
// server makes final once the client has acknowledged it.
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
		failure := linkerr.Errorf(linkerr.BadCredentials, "the server refused the token: %s", cmp.Or(reason, "no reason can be shown"))
		failure.Hint = refusalAdvice
		refusal = failure
		if reason != string(challenge) {
			// The answer to an acknowledgement repeats the reason, and would bring the token into a log.
			return nil, false, refusal
		}
		return []byte(separator), false, nil
	}
}
