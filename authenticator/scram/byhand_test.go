package scram_test

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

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
