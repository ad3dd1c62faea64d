package scram_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/linkerr"
)

func TestCredentialSurvivesStorage(t *testing.T) {
	made, err := scram.NewCredential(scram.HashSHA512, "pw", 5000)
	require.NoError(t, err)
	storedKey, serverKey := made.Keys()
	loaded := scram.Credential{
		Salt: made.Salt, Iterations: 5000, Keys: func() ([]byte, []byte) { return storedKey, serverKey },
	}

	server := scram.Server(scram.HashSHA512, always(loaded, true))
	principal, err := logIn(t.Context(), scram.SHA512("alice", "pw"), server)
	require.NoError(t, err)
	assert.Equal(t, "alice", principal)
}

func TestNewCredentialUsesANewSalt(t *testing.T) {
	one, err := scram.NewCredential(scram.HashSHA256, "pw", 4096)
	require.NoError(t, err)
	other, err := scram.NewCredential(scram.HashSHA256, "pw", 4096)
	require.NoError(t, err)
	assert.NotEqual(t, one.Salt, other.Salt)
}

func TestNewCredentialChecksItsInput(t *testing.T) {
	for _, test := range []struct {
		hash       scram.Hash
		password   string
		iterations int
	}{
		{"MD5", "pw", 4096},
		{scram.HashSHA256, "", 4096},
		{scram.HashSHA256, "pw", 4095},
		{scram.HashSHA256, "pw", 1_000_001},
	} {
		_, err := scram.NewCredential(test.hash, test.password, test.iterations)
		require.ErrorIs(t, err, linkerr.Config, test)
	}
}

func TestUsersLeavesOutEmptyPasswords(t *testing.T) {
	_, known, err := scram.Users(scram.HashSHA256, map[string]string{"blank": ""})(t.Context(), "blank")
	require.NoError(t, err)
	assert.False(t, known)
}

func TestNothingPrintsASecret(t *testing.T) {
	client, server, credential := rfcClient(), rfcServer(t), rfcCredential(t)
	login, opening := openClient(t, client)
	check, challenge := openServer(t, server, opening)
	_, _, err := login.Step(t.Context(), []byte(challenge)) // Fills the cache.
	require.NoError(t, err)
	hidden := struct {
		credential scram.Credential
		pointer    *scram.Credential
		client     authenticator.Mechanism
		server     authenticator.ServerMechanism
		login      authenticator.Exchange
		check      authenticator.ServerExchange
	}{credential, &credential, client, server, login, check}

	storedKey, serverKey := credential.Keys()
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%x"} {
		printed := fmt.Sprintf(strings.Repeat(verb, 6), credential, client, server, login, check, hidden)
		for _, secret := range [][]byte{[]byte(rfcPassword), storedKey, serverKey} {
			for _, form := range []string{"%s", "%x", "%v", "%#v"} {
				spelled := strings.Trim(strings.TrimPrefix(fmt.Sprintf(form, secret), "[]byte"), "[]{}")
				assert.NotContains(t, printed, spelled, verb)
			}
		}
	}
}
