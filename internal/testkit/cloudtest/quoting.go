package cloudtest

import (
	"context"

	"github.com/klink/klink/authenticator"
)

// Quoting returns a broker's half that refuses every login. The refusal's text is the result of reason for the client's
// first message. With asChallenge, it first sends that text as a challenge, as OAUTHBEARER does.
func Quoting(name string, asChallenge bool, reason func(message string) string) authenticator.ServerMechanism {
	return quoting{name, asChallenge, reason}
}

type quoting struct {
	name        string
	asChallenge bool
	reason      func(string) string
}

func (q quoting) Name() string { return q.name }

func (q quoting) Start(context.Context, authenticator.Link) (authenticator.ServerExchange, error) {
	var text string
	return authenticator.ServerExchangeFunc(
		func(_ context.Context, message []byte) ([]byte, *authenticator.Identity, error) {
			if text == "" {
				if text = q.reason(string(message)); q.asChallenge {
					return []byte(text), nil, nil
				}
			}
			return nil, nil, &authenticator.Refusal{Message: text}
		},
	), nil
}
