package gssapi

import (
	"encoding/asn1"
	"slices"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/gssapi/internal/krbtest"
	"github.com/klink/klink/linkerr"
)

const kafkaOffer = "\x01\x01\x00\x00"

// accept processes the first token as a broker does.
func accept(t *testing.T, exchange authenticator.Exchange) messages.APReq {
	token, done, err := exchange.Step(t.Context(), nil)
	require.NoError(t, err)
	require.False(t, done)
	var frame asn1.RawValue
	_, err = asn1.Unmarshal(token, &frame)
	require.NoError(t, err)
	var request messages.APReq
	require.NoError(t, request.Unmarshal(frame.Bytes[len(requestPrefix):]))
	require.NoError(t, request.DecryptAuthenticator(krbtest.Key))
	return request
}

func begin(t *testing.T) (authenticator.Exchange, types.EncryptionKey) {
	exchange := newExchange(krbtest.Ticket(t, "kafka/a", time.Hour))
	return exchange, accept(t, exchange).Authenticator.SubKey
}

func offer(t *testing.T, payload string, key types.EncryptionKey) []byte {
	token := gssapi.WrapToken{Flags: 1, EC: 12, Payload: []byte(payload)}
	require.NoError(t, token.SetCheckSum(key, keyusage.GSSAPI_ACCEPTOR_SEAL))
	encoded, err := token.Marshal()
	require.NoError(t, err)
	return encoded
}

func TestNoSecurityLayerIsChosenFromAnyOfferThatHasIt(t *testing.T) {
	for _, payload := range []string{kafkaOffer, "\x07\xff\xff\xff"} {
		exchange, key := begin(t)
		response, done, err := exchange.Step(t.Context(), offer(t, payload, key))
		require.NoError(t, err)
		assert.True(t, done)
		var token gssapi.WrapToken
		require.NoError(t, token.Unmarshal(response, false))
		assert.Equal(t, []byte{1, 0, 0, 0}, token.Payload)
	}
	for _, payload := range []string{"\x06\x01\x00\x00", "", kafkaOffer + "x"} {
		exchange, key := begin(t)
		_, _, err := exchange.Step(t.Context(), offer(t, payload, key))
		assert.ErrorIs(t, err, linkerr.Protocol)
	}
}

func TestServerMustProveItselfForThisLogin(t *testing.T) {
	_, earlier := begin(t)
	for name, challenge := range map[string]func(key types.EncryptionKey) []byte{
		"encrypted for an earlier login": func(types.EncryptionKey) []byte { return encryptedOffer(t, earlier, 0, 0) },
		"encrypted and cut short": func(key types.EncryptionKey) []byte {
			return encryptedOffer(t, key, 0, 0)[:20]
		},
		"encrypted under another header": func(key types.EncryptionKey) []byte {
			token := encryptedOffer(t, key, 0, 0)
			token[gssapi.HdrLen-1]++
			return token
		},
		"unsigned":         func(types.EncryptionKey) []byte { return []byte(kafkaOffer) },
		"an earlier login": func(types.EncryptionKey) []byte { return offer(t, kafkaOffer, earlier) },
		"the session key":  func(types.EncryptionKey) []byte { return offer(t, kafkaOffer, krbtest.Key) },
		"cut short":        func(key types.EncryptionKey) []byte { return offer(t, kafkaOffer, key)[:31] },
		"empty checksum": func(key types.EncryptionKey) []byte {
			token := offer(t, kafkaOffer, key)[:20]
			token[5] = 0
			return token
		},
		"altered": func(key types.EncryptionKey) []byte {
			token := offer(t, kafkaOffer, key)
			token[gssapi.HdrLen+1]++
			return token
		},
		"the client's own": func(key types.EncryptionKey) []byte {
			token, _ := wrap([]byte(kafkaOffer), key, 0)
			return token
		},
	} {
		exchange, key := begin(t)
		response, done, err := exchange.Step(t.Context(), challenge(key))
		assert.ErrorIs(t, err, linkerr.ServerUnverified, name)
		assert.Nil(t, response, name)
		assert.False(t, done, name)
	}
}

// encryptedOffer is Redpanda's offer, with that many bytes of filler and rotated right by that many bytes.
func encryptedOffer(t *testing.T, key types.EncryptionKey, filler, rotation byte) []byte {
	header := []byte{5, 4, 3, 0xff, 0, filler, 0, 0, 0, 0, 0, 0, 0, 0, 0, 7}
	plain := slices.Concat([]byte{1, 0, 0, 0xff}, make([]byte, filler), header)
	sealed, err := crypto.GetEncryptedData(plain, key, keyusage.GSSAPI_ACCEPTOR_SEAL, 0)
	require.NoError(t, err)
	header[7] = rotation
	split := len(sealed.Cipher) - int(rotation)
	return slices.Concat(header, sealed.Cipher[split:], sealed.Cipher[:split])
}

func TestOfferMayFollowAnEmptyChallengeAndBeEncrypted(t *testing.T) {
	for _, shape := range [][2]byte{{0, 0}, {16, 28}} {
		exchange, key := begin(t)
		response, done, err := exchange.Step(t.Context(), nil)
		require.NoError(t, err)
		assert.Empty(t, response)
		assert.False(t, done)
		_, done, err = exchange.Step(t.Context(), encryptedOffer(t, key, shape[0], shape[1]))
		require.NoError(t, err)
		assert.True(t, done)
	}
}

func TestOnlyOneChallengeMayBeEmpty(t *testing.T) {
	exchange, _ := begin(t)
	_, _, err := exchange.Step(t.Context(), nil)
	require.NoError(t, err)
	_, _, err = exchange.Step(t.Context(), nil)
	assert.ErrorIs(t, err, linkerr.ServerUnverified)
}
