package saslsession_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/linkerr"
)

// quoting refuses a login with its first message, after so many challenges.
type quoting struct{ challenges int }

func (quoting) Name() string { return "OAUTHBEARER" }

func (q quoting) Start(context.Context, authenticator.Link) (authenticator.ServerExchange, error) {
	var heard []string
	return authenticator.ServerExchangeFunc(func(_ context.Context, response []byte) ([]byte, *authenticator.Identity, error) {
		if heard = append(heard, string(response)); len(heard) <= q.challenges {
			return []byte(`{"status":"invalid_token"}`), nil, nil
		}
		return nil, nil, &authenticator.Refusal{Message: "cannot take " + heard[0]}
	}), nil
}

func TestATokenThatTheServerQuotesIsNotShown(t *testing.T) {
	link := authenticator.Link{Encrypted: true}
	mechanism, err := oauthbearer.New(oauthbearer.Config{Source: oauthbearer.Static("hunter2.hunter2.hunter2"), Extensions: map[string]string{"pool": "p1"}})
	require.NoError(t, err)
	for challenges := range 2 {
		client := saslsession.NewClient(mechanism, "", 0, link)
		server := saslsession.NewListener([]authenticator.ServerMechanism{quoting{challenges}}, nil).NewServer(link)
		turn := client.Begin()
		for turn.Err == nil && !turn.Done {
			reply := server.Receive(t.Context(), turn.Send[framing.HeaderSize:], time.Time{})
			turn = client.Receive(t.Context(), reply.Send[framing.HeaderSize:], time.Time{})
		}
		require.ErrorIs(t, turn.Err, linkerr.BadCredentials)
		assert.ErrorContains(t, turn.Err, `cannot take n,,\x01auth=Bearer <token>\x01pool=p1`)
	}
}
