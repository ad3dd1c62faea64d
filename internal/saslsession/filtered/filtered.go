// Package filtered keeps the secrets that are encoded inside a bearer token out of a server's refusal. OAUTHBEARER
// knows only the token itself, and a server may quote what it has decoded.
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
	// A challenge that is not empty is a refusal, and must stay one.
	if len(challenge) > 0 {
		challenge = []byte(cmp.Or(b.filter(string(challenge)), "no reason can be shown"))
	}
	return b.exchange.Step(ctx, challenge)
}

func (b bearer) Redact(text string) string { return b.filter(text) }
