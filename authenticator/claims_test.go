package authenticator_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/transport"
)

func TestClaimsShareNothingWithTheirCallers(t *testing.T) {
	given := map[string][]string{"groups": {"ops", "dev"}}
	claims := authenticator.NewClaims(given)
	given["groups"][0], given["added"] = "changed", nil
	claims.Values("groups")[0] = "changed"
	claims.Map()["groups"][0] = "changed"

	assert.Equal(t, map[string][]string{"groups": {"ops", "dev"}}, claims.Map())
	assert.Equal(t, "ops", claims.Get("groups"))
	assert.True(t, claims.Has("groups", "dev"))
	assert.False(t, claims.Has("groups", "changed"))
	assert.Zero(t, testing.AllocsPerRun(10, func() { claims.Has("groups", "dev") }))
}

func TestAMissingClaimHasNoValue(t *testing.T) {
	for _, claims := range []authenticator.Claims{{}, authenticator.NewClaims(map[string][]string{"groups": {}})} {
		assert.Empty(t, claims.Get("groups"))
		assert.Empty(t, claims.Values("groups"))
		assert.False(t, claims.Has("groups", ""))
		assert.NotNil(t, claims.Map())
	}
	// An Identity must stay comparable, so that it can be a map's key.
	seen := map[authenticator.Identity]bool{{}: true}
	assert.True(t, seen[authenticator.Identity{Claims: authenticator.NewClaims(nil)}])
}

func TestClaimsStayOutOfLogs(t *testing.T) {
	claims := authenticator.NewClaims(map[string][]string{"email": {"alice@example.com"}})
	peer := transport.Peer{Claims: claims}
	type unexported struct{ peer transport.Peer }
	var logged bytes.Buffer
	for _, value := range []any{claims, &claims, authenticator.Identity{Claims: claims}, peer, unexported{peer}} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
			fmt.Fprintf(&logged, verb, value)
		}
		slog.New(slog.NewTextHandler(&logged, nil)).Info("login", "value", value)
		slog.New(slog.NewJSONHandler(&logged, nil)).Info("login", "value", value)
	}
	assert.Contains(t, logged.String(), "claims(1)")
	assert.NotContains(t, logged.String(), "email")
	assert.NotContains(t, logged.String(), "alice")
}
