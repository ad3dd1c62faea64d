// Package filtered removes secrets that are encoded inside a bearer token from a server's refusal. The OAUTHBEARER
// mechanism can redact only the token itself, but a server may quote what it decoded from the token.
package filtered

import (
	"cmp"
	"context"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/text/redact"
)

// Bearer returns an OAUTHBEARER exchange in which the server's text passes through filter.
func Bearer(exchange authenticator.Exchange, filter redact.Filter) authenticator.Redactor {
	return bearer{exchange, filter}
}

type bearer struct {
	exchange authenticator.Exchange
	filter   redact.Filter
}

func (b bearer) Step(ctx context.Context, challenge []byte) ([]byte, bool, error) {
	// A non-empty challenge means a refusal, so it must not become empty even if the filter drops all of it.
	if len(challenge) > 0 {
		challenge = []byte(cmp.Or(b.filter(string(challenge)), "no reason can be shown"))
	}
	return b.exchange.Step(ctx, challenge)
}

func (b bearer) Redact(text string) string { return b.filter(text) }
