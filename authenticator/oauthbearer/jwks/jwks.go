// Package jwks verifies signed JWTs with the keys that their issuer publishes, for the server's half of OAUTHBEARER:
//
//	validator, err := jwks.New(jwks.Config{
//		URL:       "https://login.example.com/keys",
//		Issuer:    "https://login.example.com",
//		Audiences: []string{"kafka"},
//	})
//	mechanism := oauthbearer.Server(validator.Verify)
package jwks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
)

const (
	// The defaults are Kafka's.
	defaultRefresh = time.Hour
	defaultSkew    = 30 * time.Second

	// maxTokenSize bounds the work for a client that has not logged in. A token with 200 groups has about 12 KiB.
	maxTokenSize = 64 << 10
)

// Config says which tokens are valid. It needs an Issuer, an audience, and one of URL and File.
type Config struct {
	// URL is that of the issuer's JSON Web Key Set. It must use HTTPS, unless its host is localhost or a loopback
	// address. A redirect is an error.
	URL string
	// Transport makes the requests. Nil means one with the system's CAs and the environment's proxy, which
	// keeps no connection open.
	Transport http.RoundTripper
	// RefreshAfter is the age at which a login fetches the keys from URL again. Zero means an hour.
	RefreshAfter time.Duration
	// File is the path of a key set. A login reads it again if the last read is a second old.
	File string
	// OnFailure, unless nil, is called when a fetch of the keys fails and the one before did not. It must not block.
	OnFailure func(error)

	// Issuer must equal a token's iss.
	Issuer string
	// Audiences must have one of the values of a token's aud.
	Audiences []string
	// ClockSkew is how far in the future a token's nbf may be. Zero means 30 s, and a negative value means none.
	// It does not apply to exp, since the session would have ended before it began.
	ClockSkew time.Duration
	// SubjectClaim names the claim that has the principal. The default is "sub".
	SubjectClaim string
	// ScopeClaim names the claim whose text is split at blanks. The default is "scope".
	ScopeClaim string
}

// Validator verifies tokens. It is safe for concurrent use, and does nothing while no token is being verified.
type Validator struct {
	rules rules
	keys  *cache
}

// New checks config, and reads its File. It does not fetch a URL, so a server can start while the issuer is down.
func New(config Config) (*Validator, error) {
	switch {
	case config.Issuer == "":
		return nil, badConfig(errors.New("no issuer is set, so tokens of other tenants would be valid"))
	case len(config.Audiences) == 0 || slices.Contains(config.Audiences, ""):
		return nil, badConfig(errors.New("an audience is missing or empty, so tokens for any service would be valid"))
	case (config.URL == "") == (config.File == ""):
		return nil, badConfig(errors.New("the keys need a URL or a file, and not both"))
	case config.RefreshAfter < 0:
		return nil, badConfig(errors.New("the time after which keys are fetched again is negative"))
	}
	keys, err := newCache(config)
	if err != nil {
		return nil, badConfig(err)
	}
	return &Validator{keys: keys, rules: rules{
		issuer:       config.Issuer,
		audiences:    slices.Clone(config.Audiences),
		skew:         max(0, cmp.Or(config.ClockSkew, defaultSkew)),
		subjectClaim: cmp.Or(config.SubjectClaim, "sub"),
		scopeClaim:   cmp.Or(config.ScopeClaim, "scope"),
	}}, nil
}

func badConfig(err error) error { return linkerr.New(linkerr.Config, err).At("", linkerr.StageConfig) }

// Verify is the function for oauthbearer.Server. It ignores the extensions, which nobody has signed.
//
// The identity expires with the token, and has all its claims. A string stays as it is, a list gives one value for
// each item, and anything else is its JSON text.
//
// If the token's key is unknown and the keys cannot be fetched now, the error is credentials-unavailable, after which
// a client tries again. Any other error refuses the token.
func (v *Validator) Verify(ctx context.Context, token string, _ map[string]string) (authenticator.Identity, error) {
	if v == nil || v.keys == nil {
		return authenticator.Identity{}, badConfig(errors.New("the validator was not made by jwks.New"))
	}
	if len(token) > maxTokenSize {
		return authenticator.Identity{}, fmt.Errorf("the token is too long: the limit is %d bytes", maxTokenSize)
	}
	// The library's errors are not passed on, since they quote the token.
	signed, err := jose.ParseSignedCompact(token, algorithms)
	if errors.As(err, new(*jose.ErrUnexpectedSignatureAlgorithm)) {
		return authenticator.Identity{}, fmt.Errorf("the token's algorithm is none of %s", algorithms)
	} else if err != nil {
		return authenticator.Identity{}, errors.New("the token is not a signed JWT")
	}
	// The claims come first, so that a token of another issuer is refused without a fetch of keys.
	identity, err := v.rules.identity(signed.UnsafePayloadWithoutVerification(), time.Now())
	if err == nil {
		err = v.keys.verify(ctx, signed)
	}
	if err != nil {
		return authenticator.Identity{}, err
	}
	return identity, nil
}
