package scram

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/subtle"
	"encoding/base64"

	"github.com/klink/klink/linkerr"
)

// This file is the arithmetic of RFC 5802, section 3, for both ends. SCRAM libraries cannot sign an
// extension, which a login by delegation token needs.

type keyInputs struct {
	password, salt string
	iterations     int
}

// keySet is what a password comes to. A server keeps only stored and server.
type keySet struct {
	client, stored, server []byte
}

func deriveKeys(newHash hashFunc, inputs keyInputs) (keySet, error) {
	salted, err := pbkdf2.Key(newHash, inputs.password, []byte(inputs.salt), inputs.iterations, newHash().Size())
	if err != nil {
		return keySet{}, linkerr.Errorf(linkerr.Config, "derive the SCRAM key: %w", err)
	}
	clientKey := sign(newHash, salted, "Client Key")
	return keySet{client: clientKey, stored: digest(newHash, clientKey), server: sign(newHash, salted, "Server Key")}, nil
}

// transcriptOf returns the text that both ends sign.
func transcriptOf(opening, challenge, final string) string {
	return opening + "," + challenge + "," + final
}

// proof returns the client key, masked for one transcript.
func (k keySet) proof(newHash hashFunc, transcript string) []byte {
	return mask(newHash, k.stored, k.client, transcript)
}

// proves reports whether proof unmasks to the client key whose hash is the stored key.
func proves(newHash hashFunc, storedKey, proof []byte, transcript string) bool {
	return len(proof) == len(storedKey) && hmac.Equal(digest(newHash, mask(newHash, storedKey, proof, transcript)), storedKey)
}

// mask is its own inverse. The value has the size of the hash.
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

func digest(newHash hashFunc, data []byte) []byte {
	sum := newHash()
	sum.Write(data)
	return sum.Sum(nil)
}
