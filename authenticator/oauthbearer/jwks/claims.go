package jwks

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	// Unlike encoding/json, this package matches names case-sensitively, and refuses duplicate names.
	"github.com/go-jose/go-jose/v4/json"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/klink/klink/authenticator"
)

// lastDate keeps time arithmetic from overflowing. It is in the year 2255.
const lastDate = jwt.NumericDate(9e9)

// rules are what the claims of a token must meet.
type rules struct {
	issuer                   string
	audiences                []string
	skew                     time.Duration
	subjectClaim, scopeClaim string
}

// identity checks the claims in a token's payload, and returns the identity that they state. It does not
// check the signature.
func (r rules) identity(payload []byte, now time.Time) (authenticator.Identity, error) {
	var registered jwt.Claims
	var all map[string]json.RawMessage
	if json.Unmarshal(payload, &registered) != nil || json.Unmarshal(payload, &all) != nil {
		return authenticator.Identity{}, errors.New("the token's claims are not JSON with the types of RFC 7519")
	}
	if err := r.check(registered, now); err != nil {
		return authenticator.Identity{}, err
	}
	var subject string
	if json.Unmarshal(all[r.subjectClaim], &subject) != nil || strings.TrimSpace(subject) == "" {
		return authenticator.Identity{}, fmt.Errorf("the token has no text in the claim %q", r.subjectClaim)
	}
	claims := make(map[string][]string, len(all))
	for name, value := range all {
		claims[name] = valuesOf(value)
	}
	if scope := claims[r.scopeClaim]; len(scope) == 1 {
		claims[r.scopeClaim] = strings.Fields(scope[0])
	}
	return authenticator.Identity{
		Principal: subject,
		Expiry:    new(min(*registered.Expiry, lastDate)).Time(),
		Claims:    authenticator.NewClaims(claims),
	}, nil
}

func (r rules) check(claims jwt.Claims, now time.Time) error {
	switch {
	case claims.Issuer != r.issuer:
		return fmt.Errorf("the token's issuer is %.200q, and must be %q", claims.Issuer, r.issuer)
	case !slices.ContainsFunc(r.audiences, claims.Audience.Contains):
		return fmt.Errorf("the token's audience is %.200q, and must have one of %q",
			strings.Join(claims.Audience, ", "), r.audiences)
	case claims.Expiry == nil:
		return errors.New("the token has no exp")
	case claims.IssuedAt == nil || *claims.IssuedAt < 0:
		return errors.New("the token has no iat, or a negative one")
	case !now.Before(claims.Expiry.Time()):
		return errors.New("the token has expired")
	case claims.NotBefore != nil && now.Add(r.skew).Before(claims.NotBefore.Time()):
		return errors.New("the token is not valid yet")
	}
	return nil
}

func valuesOf(claim json.RawMessage) []string {
	var items []json.RawMessage
	if json.Unmarshal(claim, &items) != nil {
		items = []json.RawMessage{claim}
	}
	values := make([]string, len(items))
	for i, item := range items {
		if json.Unmarshal(item, &values[i]) != nil {
			values[i] = string(item)
		}
	}
	return values
}
