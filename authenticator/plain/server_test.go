package plain_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/linkerr"
)

func present(t *testing.T, server authenticator.ServerMechanism, message string) (*authenticator.Identity, error) {
	t.Helper()
	exchange, err := server.Start(t.Context(), encrypted)
	require.NoError(t, err)
	challenge, identity, err := exchange.Step(t.Context(), []byte(message))
	require.Empty(t, challenge)
	return identity, err
}

func toldToClient(t *testing.T, err error) string {
	t.Helper()
	var refusal *authenticator.Refusal
	require.ErrorAs(t, err, &refusal)
	return refusal.Message
}

func TestServerAcceptsTheRightPassword(t *testing.T) {
	server := plain.Server(plain.Users(map[string]string{"alice": secret}))
	assert.Equal(t, "PLAIN", server.Name())
	for _, actAs := range []string{"", "alice"} {
		identity, err := present(t, server, actAs+"\x00alice\x00"+secret)
		require.NoError(t, err)
		assert.Equal(t, &authenticator.Identity{Principal: "alice"}, identity)
	}
}

func TestServerRefuses(t *testing.T) {
	server := plain.Server(plain.Users(map[string]string{"alice": secret, "bob": "other"}))
	for name, test := range map[string]struct{ message, reason string }{
		"wrong password":     {"\x00alice\x00" + secret + "x", "invalid user name or password"},
		"another's password": {"\x00bob\x00" + secret, "invalid user name or password"},
		"unknown user":       {"\x00mallory\x00" + secret, "invalid user name or password"},
		"no user":            {"\x00\x00" + secret, "the user name is empty"},
		"no password":        {"\x00alice\x00", "the password is empty"},
		"acting as another":  {"bob\x00alice\x00" + secret, "the authorization id differs from the user name"},
		"empty message":      {"", "a PLAIN message must have three fields"},
		"two fields":         {"alice\x00" + secret, "a PLAIN message must have three fields"},
		"four fields":        {"\x00alice\x00" + secret + "\x00", "a PLAIN message must have three fields"},
	} {
		t.Run(name, func(t *testing.T) {
			identity, err := present(t, server, test.message)
			assert.Nil(t, identity)
			assert.Equal(t, &authenticator.Refusal{Message: "Authentication failed: " + test.reason}, err)
		})
	}
}

func TestVerifierErrors(t *testing.T) {
	failWith := func(t *testing.T, failure error) error {
		t.Helper()
		server := plain.Server(func(context.Context, string, string) (bool, error) { return true, failure })
		identity, err := present(t, server, "\x00alice\x00"+secret)
		require.Nil(t, identity)
		return err
	}
	t.Run("the detail stays on the server", func(t *testing.T) {
		down := errors.New("the directory is down")
		err := failWith(t, down)
		require.ErrorIs(t, err, down)
		require.ErrorIs(t, err, linkerr.CredentialsUnavailable)
		assert.NotErrorAs(t, err, new(*authenticator.Refusal))
	})
	t.Run("its own cause", func(t *testing.T) {
		require.ErrorIs(t, failWith(t, linkerr.New(linkerr.Timeout, nil)), linkerr.Timeout)
	})
	t.Run("its own text", func(t *testing.T) {
		assert.Equal(t, "try later", toldToClient(t, failWith(t, &authenticator.Refusal{Message: "try later"})))
	})
}

func TestServerNeedsConsentForCleartext(t *testing.T) {
	server := plain.Server(plain.Users(nil))
	_, err := server.Start(t.Context(), authenticator.Link{})
	require.ErrorIs(t, err, linkerr.Config)
	_, err = server.Start(t.Context(), authenticator.Link{AllowCleartext: true})
	require.NoError(t, err)
}

func TestServerWithoutVerifierIsAConfigError(t *testing.T) {
	_, err := plain.Server(nil).Start(t.Context(), encrypted)
	require.ErrorIs(t, err, linkerr.Config)
}

func TestUsersIgnoresEmptyPasswordsAndLaterChanges(t *testing.T) {
	passwords := map[string]string{"blank": ""}
	verify := plain.Users(passwords)
	passwords["late"] = secret
	for user, password := range passwords {
		valid, err := verify(t.Context(), user, password)
		require.NoError(t, err)
		assert.False(t, valid, user)
	}
}
