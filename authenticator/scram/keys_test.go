package scram_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	xdg "github.com/xdg-go/scram"

	"github.com/klink/klink/authenticator/scram"
)

func TestClientAgreesWithAnotherImplementation(t *testing.T) {
	for hash, theirHash := range map[scram.Hash]xdg.HashGeneratorFcn{scram.HashSHA256: xdg.SHA256, scram.HashSHA512: xdg.SHA512} {
		holder, err := theirHash.NewClientUnprepped(rfcUser, rfcPassword, "")
		require.NoError(t, err)
		server, err := theirHash.NewServer(func(string) (xdg.StoredCredentials, error) {
			return holder.GetStoredCredentialsWithError(xdg.KeyFactors{Salt: rfcSalt, Iters: 5000})
		})
		require.NoError(t, err)

		conversation, done := server.NewConversation(), false
		exchange, message := openClient(t, clientOf(hash, rfcUser, rfcPassword))
		for !done {
			challenge, err := conversation.Step(message)
			require.NoError(t, err)
			var response []byte
			response, done, err = exchange.Step(t.Context(), []byte(challenge))
			require.NoError(t, err)
			message = string(response)
		}
		assert.True(t, conversation.Valid())
	}
}

func TestExtensionsMayFollowTheServersSignature(t *testing.T) {
	exchange, _ := openClient(t, rfcClient())
	_, _, err := exchange.Step(t.Context(), []byte(rfcServerFirst))
	require.NoError(t, err)
	_, done, err := exchange.Step(t.Context(), []byte(rfcServerFinal+",x=y"))
	require.NoError(t, err)
	assert.True(t, done)
}
