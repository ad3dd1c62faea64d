package scram

import (
	"crypto/hmac"
	"crypto/subtle"
	"encoding/base64"

	xdg "github.com/xdg-go/scram"

	"github.com/klink/klink/linkerr"
)

// This file has the computations of RFC 5802, section 3. The server uses them, and so does a delegation token's login.

// libraryClient returns a client that skips SASLprep, as Kafka does. It ignores the error, because
// only SASLprep can fail.
func libraryClient(newHash hashFunc, user, password string) *xdg.Client {
	library, _ := newHash.NewClientUnprepped(user, password, "")
	return library
}

func deriveKeys(library *xdg.Client, factors xdg.KeyFactors) (xdg.StoredCredentials, error) {
	keys, err := library.GetStoredCredentialsWithError(factors)
	if err != nil {
		return keys, linkerr.Errorf(linkerr.Config, "derive the SCRAM key: %w", err)
	}
	return keys, nil
}

// transcriptOf returns the text that both ends sign, which the RFC calls AuthMessage.
func transcriptOf(opening, challenge, final string) string {
	return opening + "," + challenge + "," + final
}

// proves reports whether proof is valid: the client key recovered from it must hash to storedKey.
func proves(newHash hashFunc, storedKey, proof []byte, transcript string) bool {
	digest := newHash()
	digest.Write(mask(newHash, storedKey, proof, transcript))
	return len(proof) == len(storedKey) && hmac.Equal(digest.Sum(nil), storedKey)
}

// mask XORs value with the RFC's ClientSignature. It turns a client key into a proof, and a proof into the client key.
// value must have the size of the hash.
func mask(newHash hashFunc, storedKey, value []byte, transcript string) []byte {
	masked := sign(newHash, storedKey, transcript)
	subtle.XORBytes(masked, masked, value)
	return masked
}

// serverFinal returns the message by which a server proves that it holds the user's keys.
func serverFinal(newHash hashFunc, serverKey []byte, transcript string) string {
	return "v=" + base64.StdEncoding.EncodeToString(sign(newHash, serverKey, transcript))
}

func sign(newHash hashFunc, key []byte, text string) []byte {
	mac := hmac.New(newHash, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}
