package saslsession_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/linkerr"
)

// quoting refuses a login after the given number of challenges. Its refusal quotes the client's first message.
type quoting struct{ challenges int }

func (quoting) Name() string { return "OAUTHBEARER" }

func (q quoting) Start(context.Context, authenticator.Link) (authenticator.ServerExchange, error) {
	var heard []string
	return authenticator.ServerExchangeFunc(func(
		_ context.Context, response []byte,
	) ([]byte, *authenticator.Identity, error) {
		if heard = append(heard, string(response)); len(heard) <= q.challenges {
			return []byte(`{"status":"invalid_token"}`), nil, nil
		}
		return nil, nil, &authenticator.Refusal{Message: "cannot take " + heard[0]}
	}), nil
}

func TestATokenThatTheServerQuotesIsNotShown(t *testing.T) {
	mechanism, err := oauthbearer.New(oauthbearer.Config{
		Source: oauthbearer.Static("hunter2.hunter2.hunter2"), Extensions: map[string]string{"pool": "p1"},
	})
	require.NoError(t, err)
	for challenges := range 2 {
		assert.ErrorContains(t, refusal(t, mechanism, quoting{challenges}),
			`cannot take n,,\x01auth=Bearer <token>\x01pool=p1`)
	}
}

// refusal runs a login that fails.
func refusal(t *testing.T, mechanism authenticator.Mechanism, server authenticator.ServerMechanism) error {
	action := converse(t, mechanism, server)
	require.ErrorIs(t, action.Err, linkerr.BadCredentials)
	return action.Err
}

func converse(t *testing.T, mechanism authenticator.Mechanism, half authenticator.ServerMechanism) saslsession.Action {
	link := authenticator.Link{Encrypted: true}
	client := saslsession.NewClient(mechanism, "", link)
	server := saslsession.NewListener([]authenticator.ServerMechanism{half}, nil).NewServer(link)
	action := client.Begin()
	for action.Err == nil && !action.Done {
		reply := server.Receive(t.Context(), action.Send[framing.HeaderSize:], time.Time{})
		action = client.Receive(t.Context(), reply.Send[framing.HeaderSize:], time.Time{})
	}
	return action
}

// sending is a mechanism of one message. It takes its name from the server that quotes it.
type sending struct{ message string }

func (sending) Name() string { return quoting{}.Name() }

func (s sending) Start(context.Context, authenticator.Link) (authenticator.Exchange, error) {
	return authenticator.ExchangeFunc(func(context.Context, []byte) ([]byte, bool, error) {
		return []byte(s.message), true, nil
	}), nil
}

func TestASecretIsFoundInTheMessageOfAnyMechanism(t *testing.T) {
	for message, want := range map[string]string{
		"\x00alice\x00hunter2":                        "error 58",
		"n,,\x01auth=Bearer hunter2\x01\x01":          "error 58",
		"c=biws,r=nonce,p=hunter2hunter2hunter2hunt=": "cannot take c=biws,r=nonce,p=<token>",
		"api-key hunter2hunter2":                      "cannot take <message>",
		"key hunter2":                                 "error 58",
	} {
		err := refusal(t, sending{message}, quoting{})
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestARefusedPasswordIsNotSentDuringThePause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs, heard := "old", "old", 0
		mechanism := saslsession.Track(plain.From(func(context.Context) (string, string, error) {
			return "alice", ours, nil
		}))
		server := plain.Server(func(_ context.Context, _, password string) (bool, error) {
			heard++
			return password == theirs, nil
		})
		require.NoError(t, converse(t, mechanism, server).Err)

		theirs, heard = "new", 0
		for range 120 {
			require.True(t, linkerr.IsRetriable(refusal(t, mechanism, server)))
			time.Sleep(100 * time.Millisecond)
		}
		assert.Equal(t, 6, heard, "in 12 s")
		ours = "new"
		assert.NoError(t, converse(t, mechanism, server).Err)
	})
}
