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
	// URL is the address of the issuer's JSON Web Key Set. It must use HTTPS, unless its host is localhost or a
	// loopback address. A redirect is an error.
	URL string
	// Transport makes the requests. The default trusts the system's CAs, uses the proxy that the environment names, and
	// keeps no connection open.
	Transport http.RoundTripper
	// RefreshAfter is the age at which a login fetches the keys from URL again. Zero means an hour.
	RefreshAfter time.Duration
	// File is the path of a key set. A login reads it again if the last read is a second old.
	File string
	// OnFailure, unless nil, is called when a fetch of the keys fails. It is not called again until a fetch has
	// succeeded. It must not block.
	OnFailure func(error)

	// Issuer must equal a token's iss.
	Issuer string
	// Audiences are the accepted audiences. A token's aud must contain at least one of them.
	Audiences []string
	// ClockSkew is how far in the future a token's nbf may be. Zero means 30 s, and a negative value means none.
	// It does not apply to exp, because the session of an expired token would end at once.
	ClockSkew time.Duration
	// SubjectClaim names the claim that has the principal. The default is "sub".
	SubjectClaim string
	// ScopeClaim names the claim that is split at spaces into several values. The default is "scope".
	ScopeClaim string
}

// Validator verifies tokens. It is safe for concurrent use. Only Verify starts a fetch of the keys, so a Validator does
// not need to be closed.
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

// Verify checks a token. Pass it to oauthbearer.Server. It ignores the extensions, because they are not signed.
//
// The identity expires with the token, and has all of the token's claims. A string claim gives one value, and a list
// gives one value for each item. Any other claim gives its JSON text.
//
// If the token's key is unknown and the keys cannot be fetched now, the error has the cause credentials-unavailable,
// and the client tries again. Any other error refuses the token.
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
