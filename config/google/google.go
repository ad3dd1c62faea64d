// Package google adds the login of Google Cloud's Managed Service for Apache Kafka to [config]. Pass [Option]:
//
//	cfg, err := config.Load("client.properties", google.Option())
//
// It is a separate package so that other programs do not link Google's libraries.
package google

import (
	"context"
	"encoding/base64"
	"strings"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/config"
	"github.com/klink/klink/internal/saslsession/filtered"
	"github.com/klink/klink/internal/text/redact"
)

const (
	handler     = "com.google.cloud.hosted.kafka.auth.GcpLoginCallbackHandler"
	loginModule = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
	jaasKey     = "sasl.jaas.config"
)

// Option adds OAUTHBEARER with Google's GcpLoginCallbackHandler. It logs in with the application default
// credentials, which are neither read nor fetched before the first login.
func Option() config.Option { return config.WithHandler(handler, build) }

func build(s config.Settings) (authenticator.Mechanism, error) {
	if module := s.JAASModule(); module != "" && module != loginModule {
		return nil, s.Errorf(jaasKey, "Google's handler needs the login module %s", loginModule)
	}
	if err := s.CheckLocalSecret(jaasKey, "this machine's Google credentials"); err != nil {
		return nil, err
	}
	bearer, err := oauthbearer.New(oauthbearer.Config{Source: oauthbearer.From(new(tokenSource).fetch)})
	if err != nil {
		return nil, err
	}
	return mechanism{bearer.(authenticator.Rotating)}, nil
}

// mechanism is OAUTHBEARER. Its bearer token contains the access token in encoded form, so it also redacts the decoded
// access token from a server's refusal.
type mechanism struct{ authenticator.Rotating }

func (mechanism) Advice() string {
	return "for Google, check that the account has the role Managed Kafka Client in the cluster's project"
}

func (m mechanism) Start(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
	login, err := m.Rotating.Start(ctx, link)
	if err != nil {
		return nil, err
	}
	var accessToken string
	step := func(ctx context.Context, challenge []byte) ([]byte, bool, error) {
		response, done, err := login.Step(ctx, challenge)
		if challenge == nil {
			accessToken = accessTokenIn(string(response))
		}
		return response, done, err
	}
	filter := func(text string) string { return redact.Token(accessToken)(text) }
	return filtered.Bearer(authenticator.ExchangeFunc(step), filter), nil
}

// accessTokenIn returns the access token in the client's first message, where it is the last part of the bearer token.
// The message has no extensions after the token.
func accessTokenIn(message string) string {
	lastPart := strings.TrimRight(message[strings.LastIndexByte(message, '.')+1:], "\x01")
	decoded, _ := base64.RawURLEncoding.DecodeString(lastPart) // wrap has encoded it.
	return string(decoded)
}
