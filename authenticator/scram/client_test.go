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

func TestClientFollowsRFC7677(t *testing.T) {
	exchange, opening := openClient(t, rfcClient())
	assert.Equal(t, rfcClientFirst, opening)

	response, done, err := exchange.Step(t.Context(), []byte(rfcServerFirst))
	require.NoError(t, err)
	assert.False(t, done)
	assert.Equal(t, rfcClientFinal, string(response))

	response, done, err = exchange.Step(t.Context(), []byte(rfcServerFinal))
	require.NoError(t, err)
	assert.True(t, done)
	assert.Nil(t, response)
}

func TestMechanismNamesMatchKafka(t *testing.T) {
	assert.Equal(t, "SCRAM-SHA-256", scram.SHA256("alice", "pw").Name())
	assert.Equal(t, "SCRAM-SHA-512", scram.SHA512("alice", "pw").Name())
	assert.Equal(t, "SCRAM-SHA-512", scram.Server(scram.HashSHA512, nil).Name())
}

func TestClientNonceIsFresh(t *testing.T) {
	client := scram.SHA256("alice", "pw")
	_, one := openClient(t, client)
	_, other := openClient(t, client)
	assert.NotEqual(t, one, other)
}

func TestOnlyTheNameIsEscapedAndNothingIsNormalised(t *testing.T) {
	for _, password := range []string{"p,w=d", "\u00bd", "soft\u00adhyphen", "\U0001f511"} {
		exchange, opening := openClient(t, scram.WithClientNonce(scram.SHA256("a,b=c", password), rfcClientNonce))
		require.Equal(t, "n,,n=a=2Cb=3Dc,r="+rfcClientNonce, opening)

		response, _, err := exchange.Step(t.Context(), []byte(rfcServerFirst))
		require.NoError(t, err)
		want, _ := signByHand(t, password, opening, "c=biws,r="+rfcNonce)
		assert.Equal(t, want, string(response), password)
	}
}

func TestClientRefusesAnInvalidChallengeBeforeDeriving(t *testing.T) {
	eachKind(t, func(t *testing.T, newClient func() authenticator.Mechanism) {
		const upToIterations = "r=" + rfcNonce + ",s=" + rfcSalt + ",i="
		for name, challenge := range map[string]string{
			"wrong nonce prefix":   "r=x" + rfcNonce + ",s=" + rfcSalt + ",i=4096",
			"nonce not extended":   "r=" + rfcClientNonce + ",s=" + rfcSalt + ",i=4096",
			"unprintable nonce":    "r=" + rfcNonce + "\n,s=" + rfcSalt + ",i=4096",
			"1 iteration":          upToIterations + "1",
			"4095 iterations":      upToIterations + "4095",
			"negative iterations":  upToIterations + "-4096",
			"1000001 iterations":   upToIterations + "1000001",
			"2 billion iterations": upToIterations + "2000000000",
			"overflow":             upToIterations + "99999999999999999999",
			"empty salt":           "r=" + rfcNonce + ",s=,i=4096",
			"huge salt":            "r=" + rfcNonce + ",s=" + encode(make([]byte, 1025)) + ",i=4096",
			"salt not base64":      "r=" + rfcNonce + ",s=!,i=4096",
			"mandatory extension":  "m=x," + rfcServerFirst,
			"empty":                "",
			"success":              "success",
			"early signature":      rfcServerFinal,
		} {
			t.Run(name, func(t *testing.T) {
				exchange, _ := openClient(t, scram.OnDerive(newClient(), func() { t.Error("a key was derived") }))
				response, done, err := exchange.Step(t.Context(), []byte(challenge))
				require.ErrorIs(t, err, linkerr.ServerUnverified)
				assert.Nil(t, response)
				assert.False(t, done)
			})
		}
	})
}

func TestClientAcceptsKafkasMaxIterationsAndExtensions(t *testing.T) {
	exchange, _ := openClient(t, rfcClient())
	response, _, err := exchange.Step(t.Context(), []byte("r="+rfcNonce+",s="+rfcSalt+",i=16384,x=y"))
	require.NoError(t, err)
	assert.Contains(t, string(response), ",p=")
}

func TestClientNeedsTheServersSignature(t *testing.T) {
	eachKind(t, func(t *testing.T, newClient func() authenticator.Mechanism) {
		for name, test := range map[string]struct {
			final string
			cause linkerr.Cause
		}{
			"wrong":         {strings.Replace(rfcServerFinal, "6rri", "7rri", 1), linkerr.ServerUnverified},
			"cut short":     {rfcServerFinal[:18], linkerr.ServerUnverified},
			"blank":         {"v=", linkerr.ServerUnverified},
			"empty":         {"", linkerr.ServerUnverified},
			"success":       {"success", linkerr.ServerUnverified},
			"blank error":   {"e=", linkerr.ServerUnverified},
			"password echo": {"v=" + rfcPassword + "!", linkerr.ServerUnverified},
			"unknown error": {"e=" + rfcPassword, linkerr.ServerUnverified},
			"invalid proof": {"e=invalid-proof", linkerr.BadCredentials},
		} {
			t.Run(name, func(t *testing.T) {
				exchange, _ := openClient(t, newClient())
				_, _, err := exchange.Step(t.Context(), []byte(rfcServerFirst))
				require.NoError(t, err)

				_, done, err := exchange.Step(t.Context(), []byte(test.final))
				require.ErrorIs(t, err, test.cause)
				assert.False(t, done)
				assert.NotContains(t, err.Error(), rfcPassword)
			})
		}
	})
}

func TestClientStaysFailed(t *testing.T) {
	eachKind(t, func(t *testing.T, newClient func() authenticator.Mechanism) {
		exchange, _ := openClient(t, newClient())
		_, _, err := exchange.Step(t.Context(), []byte("e=unknown-user"))
		require.ErrorIs(t, err, linkerr.BadCredentials)

		for _, challenge := range []string{rfcServerFirst, "v="} {
			_, done, err := exchange.Step(t.Context(), []byte(challenge))
			require.ErrorIs(t, err, linkerr.Protocol)
			assert.False(t, done)
		}
	})
}

func TestUnusableClientSettingsAreConfigErrors(t *testing.T) {
	for want, client := range map[string]authenticator.Mechanism{
		"user name is empty":       scram.SHA256("", "pw"),
		"password is empty":        scram.SHA512("alice", ""),
		"user name holds a NUL":    scram.SHA256("ali\x00ce", "pw"),
		"no source of credentials": scram.From(scram.HashSHA256, nil),
		`"SCRAM-SHA-1" is neither`: scram.From("SCRAM-SHA-1", nil),
	} {
		t.Run(want, func(t *testing.T) {
			_, err := client.Start(t.Context(), authenticator.Link{})
			require.ErrorIs(t, err, linkerr.Config)
			require.ErrorContains(t, err, want)
		})
	}
}

func TestFailingSourceIsCredentialsUnavailable(t *testing.T) {
	sealed := errors.New("the vault is sealed")
	client := scram.From(scram.HashSHA256, func(context.Context) (string, string, error) { return "", "", sealed })
	_, err := client.Start(t.Context(), authenticator.Link{})
	require.ErrorIs(t, err, linkerr.CredentialsUnavailable)
	require.ErrorIs(t, err, sealed)
}
