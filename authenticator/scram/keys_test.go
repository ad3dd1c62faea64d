package scram_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	xdg "github.com/xdg-go/scram"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/scram"
)

// No RFC has a vector for SHA-512. This is RFC 7677's exchange, worked out with Python's hashlib and hmac.
func TestClientFollowsAVectorForSHA512(t *testing.T) {
	exchange, _ := openClient(t, scram.WithClientNonce(scram.SHA512(rfcUser, rfcPassword), rfcClientNonce))
	response, _, err := exchange.Step(t.Context(), []byte(rfcServerFirst))
	require.NoError(t, err)
	const (
		proof     = "gMGXRcevScNtxZ6/8lQYpGtnsNAc3mGcmNomv+xnoOMw+3R2xNJdMNnzMlTN8PPC6wdp6dybEmDYXYTxwnYPJQ=="
		signature = "ZQnYEgWQMFmmsM8aQMF0nDDCy/AgCzkwk8CmMZYcMg0vSVlKDanekLtifDSeVGT4+5ZxXnJq199RVG2rR7N7Zw=="
	)
	assert.Equal(t, "c=biws,r="+rfcNonce+",p="+proof, string(response))
	_, done, err := exchange.Step(t.Context(), []byte("v="+signature))
	require.NoError(t, err)
	assert.True(t, done)
}

func TestTheLibrarysServerAcceptsATokensProof(t *testing.T) {
	for hash, theirHash := range map[scram.Hash]xdg.HashGeneratorFcn{
		scram.HashSHA256: xdg.SHA256, scram.HashSHA512: xdg.SHA512,
	} {
		holder, err := theirHash.NewClientUnprepped(rfcUser, rfcPassword, "")
		require.NoError(t, err)
		server, err := theirHash.NewServer(func(string) (xdg.StoredCredentials, error) {
			return holder.GetStoredCredentialsWithError(xdg.KeyFactors{Salt: rfcSalt, Iters: 5000})
		})
		require.NoError(t, err)

		conversation, done := server.NewConversation(), false
		exchange, message := openClient(t, scram.DelegationToken(hash, rfcUser, rfcPassword))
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
	eachKind(t, func(t *testing.T, newClient func() authenticator.Mechanism) {
		exchange, opening := openClient(t, newClient())
		_, _, err := exchange.Step(t.Context(), []byte(rfcServerFirst))
		require.NoError(t, err)
		_, signature := signByHand(t, rfcPassword, opening, "c=biws,r="+rfcNonce)
		_, done, err := exchange.Step(t.Context(), []byte(signature+",x=y"))
		require.NoError(t, err)
		assert.True(t, done)
	})
}
