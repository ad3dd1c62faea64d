package scram

import (
	"context"
	"encoding/base64"
	"strings"

	xdg "github.com/xdg-go/scram"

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
	return newClient(hash, byDelegationToken, fixed(id, hmac))
}

// DelegationTokenFrom is like [DelegationToken], but asks for the token at each login. Many links may ask at
// the same time. The mechanism is an [authenticator.Rotating], as that of [From] is.
func DelegationTokenFrom(hash Hash, token func(ctx context.Context) (id, hmac string, err error)) authenticator.Mechanism {
	return rotatingClient{newClient(hash, byDelegationToken, token)}
}

// signExtensions redoes the library's final message, whose proof cannot cover an extension. It unmasks the
// client key from that proof, as a server does, and masks it again for the messages that were really sent.
func (l *clientLogin) signExtensions(keys xdg.StoredCredentials, challenge, libraryFinal string) (final, wantFinal string) {
	newHash, opening := l.ring.newHash, strings.TrimPrefix(l.opening, bareHeader)
	parsed, _ := parseClientFinal(libraryFinal) // The library wrote it.
	clientKey := mask(newHash, keys.StoredKey, parsed.proof, transcriptOf(opening, challenge, parsed.signed))
	transcript := transcriptOf(opening+l.extensions, challenge, parsed.signed)
	proof := mask(newHash, keys.StoredKey, clientKey, transcript)
	return parsed.signed + ",p=" + base64.StdEncoding.EncodeToString(proof), serverFinal(newHash, keys.ServerKey, transcript)
}
