package scram_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/linkerr"
)

// saltShown returns the challenge that user gets, without the nonce.
func saltShown(t *testing.T, server authenticator.ServerMechanism, user string) string {
	t.Helper()
	_, challenge := openServer(t, server, "n,,n="+user+",r=abc")
	_, rest, _ := strings.Cut(challenge, ",")
	return rest
}

func TestUnknownUserFailsLikeAWrongPassword(t *testing.T) {
	for _, hash := range bothHashes {
		server := serverOf(hash, "alice", "pw")
		_, wrongPassword := logIn(t.Context(), clientOf(hash, "alice", "guess"), server)
		_, unknownUser := logIn(t.Context(), clientOf(hash, "mallory", "pw"), server)
		require.EqualError(t, wrongPassword, "server step 2: invalid user name or password")
		assert.Equal(t, wrongPassword, unknownUser)
	}
}

func TestUserOfTheOtherHashIsRefused(t *testing.T) {
	_, err := logIn(t.Context(), scram.SHA256("alice", "pw"), serverOf(scram.HashSHA512, "alice", "pw"))
	require.EqualError(t, err, "server step 2: invalid user name or password")
}

func TestDecoyIsStableAndLooksReal(t *testing.T) {
	credential, err := scram.NewCredential(scram.HashSHA256, "pw", 4096)
	require.NoError(t, err)
	genuine := saltShown(t, scram.Server(scram.HashSHA256, always(credential, true)), "alice")

	for name, newServer := range map[string]func() authenticator.ServerMechanism{
		"Users": func() authenticator.ServerMechanism { return serverOf(scram.HashSHA256, "alice", "pw") },
		"own lookup": func() authenticator.ServerMechanism {
			return scram.Server(scram.HashSHA256, always(scram.Credential{}, false))
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := newServer()
			decoy := saltShown(t, server, "mallory")
			assert.Len(t, decoy, len(genuine))
			assert.Contains(t, decoy, ",i=4096")
			assert.Equal(t, decoy, saltShown(t, server, "mallory"))
			assert.NotEqual(t, decoy, saltShown(t, server, "trudy"))
			assert.NotEqual(t, decoy, saltShown(t, newServer(), "mallory"), "anyone could work out the decoy")
		})
	}
}

func TestServersThatShareUsersShowTheSameDecoy(t *testing.T) {
	lookup := scram.Users(scram.HashSHA256, nil)
	one, other := scram.Server(scram.HashSHA256, lookup), scram.Server(scram.HashSHA256, lookup)
	assert.Equal(t, saltShown(t, one, "mallory"), saltShown(t, other, "mallory"))
}

func TestLookupSetsTheDecoysSaltAndIterations(t *testing.T) {
	server := scram.Server(scram.HashSHA256, always(scram.Credential{Salt: []byte("salt"), Iterations: 8192}, false))
	assert.Equal(t, "s=c2FsdA==,i=8192", saltShown(t, server, "mallory"))
}

func TestUnknownUserIsRefusedWhateverKeysComeWithIt(t *testing.T) {
	_, err := logIn(t.Context(), rfcClient(), scram.Server(scram.HashSHA256, always(rfcCredential(t), false)))
	require.EqualError(t, err, "server step 2: invalid user name or password")
}

func TestUnusableCredentialIsAConfigErrorAtTheLastStep(t *testing.T) {
	good := rfcCredential(t)
	otherHash, err := scram.NewCredential(scram.HashSHA512, rfcPassword, 4096)
	require.NoError(t, err)
	for name, credential := range map[string]scram.Credential{
		"other hash":     otherHash,
		"no keys":        {Salt: good.Salt, Iterations: 4096},
		"no salt":        {Iterations: 4096, Keys: good.Keys},
		"few iterations": {Salt: good.Salt, Iterations: 1, Keys: good.Keys},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := logIn(t.Context(), rfcClient(), scram.Server(scram.HashSHA256, always(credential, true)))
			require.ErrorIs(t, err, linkerr.Config)
			require.ErrorContains(t, err, "server step 2")
		})
	}
}
