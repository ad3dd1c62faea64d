package plain_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/linkerr"
)

// FuzzMessage checks that a user has exactly two messages that log in, and that a client's fields arrive unchanged.
func FuzzMessage(f *testing.F) {
	const secret = "hunter2"
	link := authenticator.Link{Encrypted: true}
	server := plain.Server(plain.Users(map[string]string{"alice": secret, "bob": ""}))
	for _, actAs := range []string{"", "alice", "bob"} {
		f.Add(actAs+"\x00alice\x00"+secret, "alice", secret)
		f.Add(actAs+"\x00bob\x00", "\x00alice", secret+"\x00")
	}
	f.Fuzz(func(t *testing.T, message, user, password string) {
		logIn := func(server authenticator.ServerMechanism, message []byte) (*authenticator.Identity, error) {
			exchange, err := server.Start(t.Context(), link)
			require.NoError(t, err)
			_, identity, err := exchange.Step(t.Context(), message)
			return identity, err
		}
		identity, err := logIn(server, []byte(message))
		if strings.TrimPrefix(message, "alice") == "\x00alice\x00"+secret {
			require.NoError(t, err)
			require.Equal(t, "alice", identity.Principal)
		} else {
			require.Nil(t, identity)
			require.ErrorAs(t, err, new(*authenticator.Refusal))
			require.NotContains(t, err.Error(), secret)
		}

		exchange, err := plain.New(user, password).Start(t.Context(), link)
		if user == "" || password == "" || strings.Contains(user+password, "\x00") {
			require.ErrorIs(t, err, linkerr.Config)
			require.NotContains(t, err.Error(), secret)
			return
		}
		require.NoError(t, err)
		opening, _, err := exchange.Step(t.Context(), nil)
		require.NoError(t, err)
		identity, err = logIn(plain.Server(plain.Users(map[string]string{user: password})), opening)
		require.NoError(t, err)
		require.Equal(t, user, identity.Principal)
	})
}
