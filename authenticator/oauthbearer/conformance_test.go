package oauthbearer_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/authenticatortest"
	"github.com/klink/klink/authenticator/oauthbearer"
)

// A source that fails is asked again for some seconds, which pass at once on synctest's clock.
func TestConformance(t *testing.T) { synctest.Test(t, checkConformance) }

func checkConformance(t *testing.T) {
	const bearer = "mF_9.B5f-4.1JqM"
	require.NoError(t, authenticatortest.TestMechanism(authenticatortest.Config{
		Client: func(source authenticatortest.Source) authenticator.Mechanism {
			tokens := oauthbearer.From(func(ctx context.Context) (string, time.Time, error) {
				bearer, err := source(ctx)
				return bearer, time.Now().Add(2 * time.Hour), err
			})
			mechanism, err := oauthbearer.New(oauthbearer.Config{Source: tokens})
			assert.NoError(t, err)
			return mechanism
		},
		Server: oauthbearer.Server(func(
			_ context.Context, token string, _ map[string]string,
		) (authenticator.Identity, error) {
			if token != bearer {
				return authenticator.Identity{}, fmt.Errorf("%s is unknown", token) // The server must take it out.
			}
			return authenticator.Identity{Principal: "alice"}, nil
		}),
		Secret:       bearer,
		Principal:    "alice",
		CachesSecret: true,
	}))
}
