package pbe

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBudgetCoversAllDerivationsTogether(t *testing.T) {
	var b Budget
	require.NoError(t, b.spend(MaxIterations-1))
	assert.ErrorIs(t, b.spend(2), ErrTooCostly)
	assert.ErrorIs(t, b.spend(-1), ErrMalformed)
	assert.NoError(t, b.spend(1))
}

func TestRC2MatchesRFC2268(t *testing.T) {
	for _, v := range []struct{ key, ciphertext, plaintext string }{
		{"ffffffffffffffff", "278b27e42e2f0d49", "ffffffffffffffff"},
		{"3000000000000000", "30649edf9be7d2c2", "1000000000000001"},
		{"88bca90e90875a7f0f79c384627bafb2", "2269552ab0f85ca6", "0000000000000000"},
	} {
		key, _ := hex.DecodeString(v.key)
		text, _ := hex.DecodeString(v.ciphertext)
		block, err := newRC2(key)
		require.NoError(t, err)
		block.Decrypt(text, text)
		assert.Equal(t, v.plaintext, hex.EncodeToString(text))
	}
}
