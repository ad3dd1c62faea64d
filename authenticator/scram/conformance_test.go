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
	const user, secret = "alice", "Y29ycmVjdCBob3JzZQ=="
	secrets := map[string]string{user: secret}
	for name, c := range map[string]struct {
		hash   scram.Hash
		from   func(scram.Hash, func(context.Context) (string, string, error)) authenticator.Mechanism
		server authenticator.ServerMechanism
	}{
		"password": {
			scram.HashSHA512, scram.From, scram.Server(scram.HashSHA512, scram.Users(scram.HashSHA512, secrets)),
		},
		"delegation token": {scram.HashSHA256, scram.DelegationTokenFrom, newTokenServer(scram.HashSHA256, secrets)},
	} {
		t.Run(name, func(t *testing.T) {
			require.NoError(t, authenticatortest.TestMechanism(authenticatortest.Config{
				Client: func(source authenticatortest.Source) authenticator.Mechanism {
					return c.from(c.hash, func(ctx context.Context) (string, string, error) {
						secret, err := source(ctx)
						return user, secret, err
					})
				},
				Server:    c.server,
				Secret:    secret,
				Principal: user,
			}))
		})
	}
}
