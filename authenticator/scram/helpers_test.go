package scram_test

import (
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/scram"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The exchange in section 3 of RFC 7677.
const (
	rfcUser        = "user"
	rfcPassword    = "pencil"
	rfcClientNonce = "rOprNGfwEbeRWgbNEkqO"
	rfcServerNonce = "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"
	rfcNonce       = rfcClientNonce + rfcServerNonce
	rfcSalt        = "W22ZaJ0SNY7soEsUEjb6gQ=="
	rfcClientFirst = "n,,n=user,r=" + rfcClientNonce
	rfcServerFirst = "r=" + rfcNonce + ",s=" + rfcSalt + ",i=4096"
	rfcClientFinal = "c=biws,r=" + rfcNonce + ",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="
	rfcServerFinal = "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="
)

var bothHashes = []scram.Hash{scram.HashSHA256, scram.HashSHA512}

func encode(data []byte) string { return base64.StdEncoding.EncodeToString(data) }

func decode(t testing.TB, text string) []byte {
	t.Helper()
	data, err := base64.StdEncoding.DecodeString(text)
	require.NoError(t, err)
	return data
}

func clientOf(hash scram.Hash, user, password string) authenticator.Mechanism {
	if hash == scram.HashSHA256 {
		return scram.SHA256(user, password)
	}
	return scram.SHA512(user, password)
}

func serverOf(hash scram.Hash, user, password string) authenticator.ServerMechanism {
	return scram.Server(hash, scram.Users(hash, map[string]string{user: password}))
}

func always(credential scram.Credential, known bool) func(context.Context, string) (scram.Credential, bool, error) {
	return func(context.Context, string) (scram.Credential, bool, error) { return credential, known, nil }
}

func rfcClient() authenticator.Mechanism {
	return scram.WithClientNonce(scram.SHA256(rfcUser, rfcPassword), rfcClientNonce)
}

// eachKind runs a test with the RFC's credentials as a password and as a token, which is signed by other code.
func eachKind(t *testing.T, test func(t *testing.T, newClient func() authenticator.Mechanism)) {
	t.Run("password", func(t *testing.T) { test(t, rfcClient) })
	t.Run("token", func(t *testing.T) {
		test(t, func() authenticator.Mechanism {
			return scram.WithClientNonce(scram.DelegationToken(scram.HashSHA256, rfcUser, rfcPassword), rfcClientNonce)
		})
	})
}

func rfcCredential(t testing.TB) scram.Credential {
	t.Helper()
	credential, err := scram.DeriveCredential(scram.HashSHA256, rfcPassword, decode(t, rfcSalt), 4096)
	require.NoError(t, err)
	return credential
}

func rfcServer(t testing.TB) authenticator.ServerMechanism {
	t.Helper()
	return scram.WithServerNonce(scram.Server(scram.HashSHA256, always(rfcCredential(t), true)), rfcServerNonce)
}

// openClient starts a login and takes its first message.
func openClient(t testing.TB, client authenticator.Mechanism) (authenticator.Exchange, string) {
	t.Helper()
	exchange, err := client.Start(t.Context(), authenticator.Link{})
	require.NoError(t, err)
	opening, done, err := exchange.Step(t.Context(), nil)
	require.NoError(t, err)
	require.False(t, done)
	return exchange, string(opening)
}

func startServer(t testing.TB, server authenticator.ServerMechanism) authenticator.ServerExchange {
	t.Helper()
	exchange, err := server.Start(t.Context(), authenticator.Link{})
	require.NoError(t, err)
	return exchange
}

// openServer starts a login and answers its first message.
func openServer(
	t testing.TB, server authenticator.ServerMechanism, opening string,
) (authenticator.ServerExchange, string) {
	t.Helper()
	exchange := startServer(t, server)
	challenge, identity, err := exchange.Step(t.Context(), []byte(opening))
	require.NoError(t, err)
	require.Nil(t, identity)
	return exchange, string(challenge)
}

// logIn runs a whole login and returns the principal. An error says which side failed at which step.
func logIn(ctx context.Context, client authenticator.Mechanism, server authenticator.ServerMechanism) (string, error) {
	login, err := client.Start(ctx, authenticator.Link{})
	if err != nil {
		return "", err
	}
	check, err := server.Start(ctx, authenticator.Link{})
	if err != nil {
		return "", err
	}
	var challenge []byte
	var identity *authenticator.Identity
	for step := 1; ; step++ {
		response, done, err := login.Step(ctx, challenge)
		if err != nil {
			return "", fmt.Errorf("client step %d: %w", step, err)
		}
		if done {
			return identity.Principal, nil
		}
		if challenge, identity, err = check.Step(ctx, response); err != nil {
			return "", fmt.Errorf("server step %d: %w", step, err)
		}
	}
}

// signByHand works out the last two messages of a SCRAM-SHA-256 login whose challenge is rfcServerFirst.
// It shares no code with the package, and signs whatever it is given, as an odd client would.
func signByHand(t *testing.T, password, opening, withoutProof string) (clientFinal, serverFinal string) {
	t.Helper()
	sign := func(key []byte, text string) []byte {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		return mac.Sum(nil)
	}
	salted, err := pbkdf2.Key(sha256.New, password, decode(t, rfcSalt), 4096, sha256.Size)
	require.NoError(t, err)
	transcript := strings.SplitN(opening, ",", 3)[2] + "," + rfcServerFirst + "," + withoutProof

	clientKey := sign(salted, "Client Key")
	storedKey := sha256.Sum256(clientKey)
	proof := make([]byte, sha256.Size)
	subtle.XORBytes(proof, clientKey, sign(storedKey[:], transcript))
	return withoutProof + ",p=" + encode(proof), "v=" + encode(sign(sign(salted, "Server Key"), transcript))
}
