package wire

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSASLIsRefusedWithError34(t *testing.T) {
	assert.Nil(t, RefuseSASL(request(keyMetadata, 0)))
	eachVersion(t, []int16{keySaslHandshake}, func(t *testing.T, r Request, _ *rand.Rand) {
		assert.Equal(t, []byte{1, 2, 3, 4, 0, 34, 0, 0, 0, 0}, RefuseSASL(r))
	})

	const message = "the proxy does not expect a SASL login on this link"
	const noLifetime = "\x00\x00\x00\x00\x00\x00\x00\x00"
	for version, want := range []string{
		"\x00\x22" + "\x00\x33" + message + "\x00\x00\x00\x00",
		"\x00\x22" + "\x00\x33" + message + "\x00\x00\x00\x00" + noLifetime,
		"\x00" + "\x00\x22" + "\x34" + message + "\x01" + noLifetime + "\x00",
	} {
		assert.Equal(t, "\x01\x02\x03\x04"+want, string(RefuseSASL(request(keySaslAuthenticate, int16(version)))))
	}
}

func TestOnlyHandshakeV0StartsRawTokens(t *testing.T) {
	assert.True(t, StartsRawTokens(request(keySaslHandshake, 0)))
	assert.False(t, StartsRawTokens(request(keySaslHandshake, 1)))
	assert.False(t, StartsRawTokens(request(keySaslAuthenticate, 0)))
}
