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
	advice: "a delegation token's HMAC must be base64 text, " +
		"and the token may have expired or be too new for this broker to know",
}

// DelegationToken returns the mechanism that logs in with a delegation token, as the token's owner. hmac is the token's
// HMAC in standard base64, as kafka-delegation-tokens.sh prints it. A token works with either hash. The session ends
// when the token expires.
func DelegationToken(hash Hash, id, hmac string) authenticator.Mechanism {
	return newFixedClient(hash, byDelegationToken, id, hmac)
}

// DelegationTokenFrom is like [DelegationToken], but calls token at each login. Many links may call it at the same
// time. As with [From], the mechanism is an [authenticator.Rotating].
func DelegationTokenFrom(
	hash Hash, token func(ctx context.Context) (id, hmac string, err error),
) authenticator.Mechanism {
	return rotatingClient{newClient(hash, byDelegationToken, token)}
}

// signExtensions recomputes the proof in the library's final message, because the library cannot sign an extension. It
// recovers the client key from the library's proof, as a server does. It then makes a new proof over the messages that
// were really sent. It also returns the final message that the server must send.
func (l *clientLogin) signExtensions(
	keys xdg.StoredCredentials, challenge, libraryFinal string,
) (final, wantFinal string) {
	newHash, opening := l.ring.newHash, strings.TrimPrefix(l.opening, bareHeader)
	parsed, _ := parseClientFinal(libraryFinal) // The library wrote it.
	clientKey := mask(newHash, keys.StoredKey, parsed.proof, transcriptOf(opening, challenge, parsed.signed))
	transcript := transcriptOf(opening+l.extensions, challenge, parsed.signed)
	proof := mask(newHash, keys.StoredKey, clientKey, transcript)
	final = parsed.signed + ",p=" + base64.StdEncoding.EncodeToString(proof)
	return final, serverFinal(newHash, keys.ServerKey, transcript)
}
