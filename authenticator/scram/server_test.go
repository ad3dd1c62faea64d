package scram_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/linkerr"
)

func TestServerFollowsRFC7677(t *testing.T) {
	exchange, challenge := openServer(t, rfcServer(t), rfcClientFirst)
	assert.Equal(t, rfcServerFirst, challenge)

	final, identity, err := exchange.Step(t.Context(), []byte(rfcClientFinal))
	require.NoError(t, err)
	assert.Equal(t, rfcServerFinal, string(final))
	assert.Equal(t, &authenticator.Identity{Principal: rfcUser}, identity)
}

func TestBothHalvesAgree(t *testing.T) {
	for _, hash := range bothHashes {
		for user, password := range map[string]string{"alice": "pw", "a,b=c": "p,w=d", "=2C=3D": "\u00bd"} {
			principal, err := logIn(t.Context(), clientOf(hash, user, password), serverOf(hash, user, password))
			require.NoError(t, err)
			assert.Equal(t, user, principal)
		}
	}
}

// Every proof here is right for the text that it comes with, so that only the checks on that text decide.
func TestServerChecksTheRepeatedNonceAndHeader(t *testing.T) {
	const actingAsSelf = "n,a=user,n=user,r=" + rfcClientNonce
	for name, test := range map[string]struct{ opening, withoutProof, refusal string }{
		"old librdkafka's nonce": {rfcClientFirst, "c=biws,r=" + rfcClientNonce + rfcNonce, ""},
		"own authorization id":   {actingAsSelf, "c=" + encode([]byte("n,a=user,")) + ",r=" + rfcNonce, ""},
		"franz-go's header":      {actingAsSelf, "c=biws,r=" + rfcNonce, ""},
		"extensions":             {rfcClientFirst + ",z=1,b=2", "c=biws,r=" + rfcNonce + ",x=3", ""},
		"other nonce prefix":     {rfcClientFirst, "c=biws,r=x" + rfcNonce, "wrong nonce"},
		"client nonce three times": {
			rfcClientFirst, "c=biws,r=" + rfcClientNonce + rfcClientNonce + rfcNonce, "wrong nonce",
		},
		"nonce suffix":              {rfcClientFirst, "c=biws,r=" + rfcNonce + "x", "wrong nonce"},
		"client nonce alone":        {rfcClientFirst, "c=biws,r=" + rfcClientNonce, "wrong nonce"},
		"stripped channel binding":  {rfcClientFirst, "c=" + encode([]byte("y,,")) + ",r=" + rfcNonce, "header"},
		"stripped authorization id": {rfcClientFirst, "c=" + encode([]byte("n,a=root,")) + ",r=" + rfcNonce, "header"},
	} {
		t.Run(name, func(t *testing.T) {
			exchange, _ := openServer(t, rfcServer(t), test.opening)
			final, wantSignature := signByHand(t, rfcPassword, test.opening, test.withoutProof)
			signature, identity, err := exchange.Step(t.Context(), []byte(final))
			if test.refusal != "" {
				require.ErrorContains(t, err, test.refusal)
				assert.Nil(t, identity)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, wantSignature, string(signature))
			assert.Equal(t, rfcUser, identity.Principal)
		})
	}
}

func TestServerRefusesABadOpening(t *testing.T) {
	server := rfcServer(t)
	for name, opening := range map[string]string{
		"empty":                       "",
		"offers channel binding":      "y,,n=user,r=abc",
		"needs channel binding":       "p=tls-unique,,n=user,r=abc",
		"mandatory extension":         "n,,m=x,n=user,r=abc",
		"no user":                     "n,,n=,r=abc",
		"bad escape":                  "n,,n=us=er,r=abc",
		"NUL in the name":             "n,,n=us\x00er,r=abc",
		"no nonce":                    "n,,n=user",
		"empty nonce":                 "n,,n=user,r=",
		"unlabelled authorization id": "n,user,n=user,r=abc",
		"a PLAIN message":             "\x00user\x00" + rfcPassword,
	} {
		t.Run(name, func(t *testing.T) {
			challenge, identity, err := startServer(t, server).Step(t.Context(), []byte(opening))
			require.Error(t, err)
			assert.Nil(t, challenge)
			assert.Nil(t, identity)
			assert.NotContains(t, err.Error(), rfcPassword)
		})
	}
}

func TestServerRefusesActingAsAnother(t *testing.T) {
	_, _, err := startServer(t, rfcServer(t)).Step(t.Context(), []byte("n,a=root,n=user,r=abc"))
	var refusal *authenticator.Refusal
	require.ErrorAs(t, err, &refusal)
	assert.Contains(t, refusal.Message, "authorization id")
}

func TestServerRefusesABadProofAndAllowsNoSecondGuess(t *testing.T) {
	withoutProof, proof, _ := strings.Cut(rfcClientFinal, ",p=")
	wrongPassword, _ := signByHand(t, "pen", rfcClientFirst, withoutProof)
	for name, final := range map[string]string{
		"wrong password":      wrongPassword,
		"empty message":       "",
		"no proof":            withoutProof,
		"empty proof":         withoutProof + ",p=",
		"long proof":          withoutProof + ",p=" + encode(append(decode(t, proof), 0)),
		"text after proof":    rfcClientFinal + ",x=y",
		"proof of other text": "c=biws,r=" + rfcClientNonce + rfcNonce + ",p=" + proof,
	} {
		t.Run(name, func(t *testing.T) {
			exchange, _ := openServer(t, rfcServer(t), rfcClientFirst)
			for _, guess := range []string{final, rfcClientFinal} {
				signature, identity, err := exchange.Step(t.Context(), []byte(guess))
				require.Error(t, err)
				assert.Nil(t, signature)
				assert.Nil(t, identity)
			}
		})
	}
}

func TestServerRefusesAReplayedLogin(t *testing.T) {
	server := serverOf(scram.HashSHA256, "alice", "pw")
	login, opening := openClient(t, scram.SHA256("alice", "pw"))
	original, challenge := openServer(t, server, opening)
	final, _, err := login.Step(t.Context(), []byte(challenge))
	require.NoError(t, err)
	_, _, err = original.Step(t.Context(), final)
	require.NoError(t, err)

	replay, _ := openServer(t, server, opening)
	_, _, err = replay.Step(t.Context(), final)
	require.ErrorContains(t, err, "wrong nonce")
}

func TestFailingLookupIsCredentialsUnavailable(t *testing.T) {
	down := errors.New("the database is down")
	server := scram.Server(scram.HashSHA256, func(context.Context, string) (scram.Credential, bool, error) {
		return rfcCredential(t), true, down
	})
	_, err := logIn(t.Context(), rfcClient(), server)
	require.ErrorIs(t, err, linkerr.CredentialsUnavailable)
	require.ErrorIs(t, err, down)
}

func TestUnusableServerSettingsAreConfigErrors(t *testing.T) {
	for want, server := range map[string]authenticator.ServerMechanism{
		"no function to look up users": scram.Server(scram.HashSHA256, nil),
		`"" is neither`:                scram.Server("", scram.Users(scram.HashSHA256, nil)),
		`"MD5" is neither`: scram.Server(scram.HashSHA256,
			scram.Users("MD5", map[string]string{"a": "pw"})),
	} {
		_, err := logIn(t.Context(), rfcClient(), server)
		require.ErrorIs(t, err, linkerr.Config)
		require.ErrorContains(t, err, want)
	}
}
