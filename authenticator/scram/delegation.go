package scram

import (
	"context"

	"github.com/klink/klink/authenticator"
)

var byDelegationToken = credentialKind{
	name:       "token id",
	secret:     "token HMAC",
	extensions: ",tokenauth=true",
	advice:     "a delegation token's HMAC must be base64 text, and the token may have expired or be too new for this broker to know",
}

// DelegationToken returns the mechanism that logs in with a token that a broker issued, as the token's
// owner. The HMAC is its standard base64 text, as kafka-delegation-tokens.sh prints it. A token works with
// either hash, and its expiry ends the session.
func DelegationToken(hash Hash, id, hmac string) authenticator.Mechanism {
	return DelegationTokenFrom(hash, fixed(id, hmac))
}

// DelegationTokenFrom is like [DelegationToken], but asks for the token at each login. Many links may ask at
// the same time.
func DelegationTokenFrom(hash Hash, token func(ctx context.Context) (id, hmac string, err error)) authenticator.Mechanism {
	return newClient(hash, byDelegationToken, token)
}
