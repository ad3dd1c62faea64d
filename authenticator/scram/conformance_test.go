package scram_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/authenticatortest"
	"github.com/klink/klink/authenticator/scram"
)

func TestConformance(t *testing.T) {
	for name, c := range map[string]struct {
		hash scram.Hash
		from func(scram.Hash, func(context.Context) (string, string, error)) authenticator.Mechanism
	}{
		"password":         {scram.HashSHA512, scram.From},
		"delegation token": {scram.HashSHA256, scram.DelegationTokenFrom},
	} {
		t.Run(name, func(t *testing.T) {
			const user, secret = "alice", "Y29ycmVjdCBob3JzZQ=="
			require.NoError(t, authenticatortest.TestMechanism(authenticatortest.Config{
				Client: func(source authenticatortest.Source) authenticator.Mechanism {
					return c.from(c.hash, func(ctx context.Context) (string, string, error) {
						secret, err := source(ctx)
						return user, secret, err
					})
				},
				Server:    scram.Server(c.hash, scram.Users(c.hash, map[string]string{user: secret})),
				Secret:    secret,
				Principal: user,
			}))
		})
	}
}
