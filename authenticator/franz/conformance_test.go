package franz_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/authenticatortest"
	"github.com/klink/klink/authenticator/franz"
)

// ticket is written like franz-go's mechanisms. As in those, the fields of its session hold the secret.
type ticket struct{ source authenticatortest.Source }

type ticketSession struct{ secret string }

func (ticket) Name() string { return "TICKET" }

func (t ticket) Authenticate(ctx context.Context, _ string) (*ticketSession, []byte, error) {
	secret, err := t.source(ctx)
	return &ticketSession{secret}, []byte(secret), err
}

func (*ticketSession) Challenge(challenge []byte) (bool, []byte, error) {
	if string(challenge) != "welcome" {
		return false, nil, errors.New("no welcome")
	}
	return true, nil, nil
}

func TestConformance(t *testing.T) {
	require.NoError(t, authenticatortest.TestMechanism(authenticatortest.Config{
		Client: func(source authenticatortest.Source) authenticator.Mechanism { return franz.Adapt(ticket{source}) },
		Script: func() authenticator.ServerExchangeFunc {
			return func(_ context.Context, response []byte) ([]byte, *authenticator.Identity, error) {
				if string(response) != "correct horse" {
					return nil, nil, errors.New("unknown ticket")
				}
				return []byte("welcome"), &authenticator.Identity{Principal: "alice"}, nil
			}
		},
		Secret:    "correct horse",
		Principal: "alice",
	}))
}
