package jwks_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/jwttest"
)

// FuzzToken checks that no token is valid unless the issuer's key has signed it. That key signs nothing here.
func FuzzToken(f *testing.F) {
	_, cases := jwttest.Cases()
	for _, c := range cases {
		if len(c.Token) < 2000 {
			f.Add(c.Token)
		}
	}
	keySet, _ := jwttest.Cases()
	validator := newValidator(f, (&issuer{status: http.StatusOK, body: keySet}).config())
	f.Fuzz(func(t *testing.T, token string) {
		require.Contains(t, []string{"refused", "try again"}, verdict(t, validator, token))
	})
}

// FuzzClaims signs whatever it is given.
func FuzzClaims(f *testing.F) {
	f.Add(jwttest.Claims().With(jwttest.Object{"nbf": 1, "scope": "a b", "groups": []any{"a", nil, 1.5}}).String())
	key, source := jwttest.NewKey("a"), &issuer{}
	source.publish(key.JWK())
	validator := newValidator(f, source.config())
	f.Fuzz(func(t *testing.T, claims string) {
		began := time.Now()
		identity, err := validator.Verify(t.Context(), key.SignText(key.Header(), claims), nil)
		if err == nil {
			require.NotEmpty(t, identity.Principal)
			require.Equal(t, identity.Principal, identity.Claims.Get("sub"))
			require.Equal(t, jwttest.Issuer, identity.Claims.Get("iss"))
			require.True(t, identity.Expiry.After(began))
		}
	})
}

// FuzzKeySet checks that no key set makes a token valid unless it has the token's key.
func FuzzKeySet(f *testing.F) {
	keySet, _ := jwttest.Cases()
	f.Add(keySet)
	_, cases := jwttest.Cases()
	f.Fuzz(func(t *testing.T, keySet string) {
		validator := newValidator(t, (&issuer{status: http.StatusOK, body: keySet}).config())
		for _, c := range cases[:7] { // One for each kind of signature.
			require.NotEqual(t, "alice", verdict(t, validator, c.Token))
		}
	})
}
