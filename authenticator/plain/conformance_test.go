package plain_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/authenticatortest"
	"github.com/klink/klink/authenticator/plain"
)

func TestConformance(t *testing.T) {
	require.NoError(t, authenticatortest.TestMechanism(authenticatortest.Config{
		Client: func(source authenticatortest.Source) authenticator.Mechanism {
			return plain.From(func(ctx context.Context) (string, string, error) {
				password, err := source(ctx)
				return "alice", password, err
			})
		},
		Server:    plain.Server(plain.Users(map[string]string{"alice": "correct horse"})),
		Secret:    "correct horse",
		Principal: "alice",
	}))
}
