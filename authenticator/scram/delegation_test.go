package scram_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/linkerr"
)

const tokenHMAC = "dG9rZW4+/w=="

func TestTokenLoginSignsItsExtension(t *testing.T) {
	const withExtension = rfcClientFirst + ",tokenauth=true"
	for signedByServer, accepted := range map[string]bool{withExtension: true, rfcClientFirst: false} {
		token := scram.DelegationToken(scram.HashSHA256, rfcUser, tokenHMAC)
		exchange, opening := openClient(t, scram.WithClientNonce(token, rfcClientNonce))
		require.Equal(t, withExtension, opening)

		response, _, err := exchange.Step(t.Context(), []byte(rfcServerFirst))
		require.NoError(t, err)
		final, signature := signByHand(t, tokenHMAC, signedByServer, "c=biws,r="+rfcNonce)
		assert.Equal(t, accepted, final == string(response))

		_, done, err := exchange.Step(t.Context(), []byte(signature))
		assert.Equal(t, accepted, done)
		if !accepted {
			require.ErrorIs(t, err, linkerr.ServerUnverified)
		}
	}
}

func TestTokenIsAskedForAtEachLoginAndDerivedOnce(t *testing.T) {
	for _, hash := range bothHashes {
		tokens := map[string]string{"old": tokenHMAC, "new": "bmV3"}
		server := newTokenServer(hash, tokens)
		current, derivations := "", 0
		source := func(context.Context) (string, string, error) { return current, tokens[current], nil }
		client := scram.OnDerive(scram.DelegationTokenFrom(hash, source), func() { derivations++ })
		for _, current = range []string{"old", "old", "new", "new"} {
			id, err := logIn(t.Context(), client, server)
			require.NoError(t, err)
			assert.Equal(t, current, id)
		}
		assert.Equal(t, 2, derivations)
	}
}

func TestIncompleteTokenIsNamed(t *testing.T) {
	for want, client := range map[string]authenticator.Mechanism{
		"token id is empty":   scram.DelegationToken(scram.HashSHA256, "", tokenHMAC),
		"token HMAC is empty": scram.DelegationToken(scram.HashSHA512, "id", ""),
	} {
		_, err := client.Start(t.Context(), authenticator.Link{})
		require.ErrorIs(t, err, linkerr.Config)
		require.ErrorContains(t, err, want)
	}
}

func TestTokenIsNeverPrinted(t *testing.T) {
	client := scram.DelegationToken(scram.HashSHA512, "id", tokenHMAC)
	exchange, _ := openClient(t, client)
	assert.NotContains(t, fmt.Sprintf("%+v %#[1]v %+v %#[2]v", client, exchange), tokenHMAC)
}
