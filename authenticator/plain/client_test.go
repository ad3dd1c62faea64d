package plain_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/linkerr"
)

const secret = "hunter2"

var encrypted = authenticator.Link{Encrypted: true}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func opening(t *testing.T, client authenticator.Mechanism) string {
	t.Helper()
	exchange, err := client.Start(t.Context(), encrypted)
	require.NoError(t, err)
	message, done, err := exchange.Step(t.Context(), nil)
	require.NoError(t, err)
	require.True(t, done)
	return string(message)
}

func TestClientSendsCredentialsUnchanged(t *testing.T) {
	client := plain.New("a,b=c", "p,w=\u00bd")
	assert.Equal(t, "PLAIN", client.Name())
	assert.Equal(t, "\x00a,b=c\x00p,w=\xc2\xbd", opening(t, client))
}

func TestFromAsksAtEachLogin(t *testing.T) {
	asked := 0
	client := plain.From(func(context.Context) (string, string, error) {
		asked++
		return "alice", fmt.Sprint("password-", asked), nil
	})
	assert.Equal(t, "\x00alice\x00password-1", opening(t, client))
	assert.Equal(t, "\x00alice\x00password-2", opening(t, client))
}

func TestFailingSourceIsCredentialsUnavailable(t *testing.T) {
	sealed := errors.New("the vault is sealed")
	client := plain.From(func(context.Context) (string, string, error) { return "", "", sealed })
	_, err := client.Start(t.Context(), encrypted)
	require.ErrorIs(t, err, linkerr.CredentialsUnavailable)
	require.ErrorIs(t, err, sealed)
}

func TestUnusableCredentialsAreConfigErrors(t *testing.T) {
	for want, client := range map[string]authenticator.Mechanism{
		"user name is empty":       plain.New("", secret),
		"password is empty":        plain.New("alice", ""),
		"user name holds a NUL":    plain.New("alice\x00"+secret, secret),
		"password holds a NUL":     plain.New("alice", secret+"\x00"),
		"no source of credentials": plain.From(nil),
	} {
		t.Run(want, func(t *testing.T) {
			_, err := client.Start(t.Context(), encrypted)
			require.ErrorIs(t, err, linkerr.Config)
			require.ErrorContains(t, err, want)
			assert.NotContains(t, err.Error(), secret)
		})
	}
}

func TestClientNeedsConsentForCleartext(t *testing.T) {
	client := plain.New("alice", secret)
	_, err := client.Start(t.Context(), authenticator.Link{})
	require.ErrorIs(t, err, linkerr.Config)
	_, err = client.Start(t.Context(), authenticator.Link{AllowCleartext: true})
	require.NoError(t, err)
}

func TestNothingPrintsThePassword(t *testing.T) {
	client := plain.New("alice", secret)
	server := plain.Server(plain.Users(map[string]string{"alice": secret}))
	login, err := client.Start(t.Context(), encrypted)
	require.NoError(t, err)
	check, err := server.Start(t.Context(), encrypted)
	require.NoError(t, err)

	hidden := struct {
		client authenticator.Mechanism
		server authenticator.ServerMechanism
		login  authenticator.Exchange
		check  authenticator.ServerExchange
	}{client, server, login, check}
	for _, verb := range []string{"%v", "%+v", "%#v", "%s"} {
		printed := fmt.Sprintf(verb+verb+verb+verb+verb, client, server, login, check, hidden)
		assert.NotContains(t, printed, secret, verb)
	}
}
