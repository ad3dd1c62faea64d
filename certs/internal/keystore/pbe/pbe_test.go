package pbe

import (
	"crypto/x509/pkix"
	"encoding/asn1"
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

func TestScryptIsLimitedInMemoryAndWork(t *testing.T) {
	for cost, want := range map[[3]int]error{
		{2, 1, 1}: nil, {3, 1, 1}: ErrMalformed, {2, 0, 1}: ErrMalformed,
		{1 << 16, 8, 1}: errScryptMemory, {2, 8, 1 << 16}: errScryptMemory, {1 << 15, 8, 1 << 15}: ErrTooCostly,
	} {
		params, err := asn1.Marshal(struct {
			Salt    []byte
			N, R, P int
		}{nil, cost[0], cost[1], cost[2]})
		require.NoError(t, err)
		_, err = new(Budget).scrypt(pkix.AlgorithmIdentifier{Parameters: asn1.RawValue{FullBytes: params}}, "", 16)
		assert.ErrorIs(t, err, want, "%v", cost)
	}
}

// FuzzDecrypt reads the parameters of each scheme. Whatever it decrypts must be DER.
func FuzzDecrypt(f *testing.F) {
	schemes := []asn1.ObjectIdentifier{
		{1, 2, 840, 113549, 1, 5, 3}, {1, 2, 840, 113549, 1, 5, 11}, {1, 2, 840, 113549, 1, 5, 13},
		{1, 2, 840, 113549, 1, 12, 1, 1},
		{1, 2, 840, 113549, 1, 12, 1, 4}, {1, 3, 6, 1, 4, 1, 42, 2, 17, 1, 1}, {1, 3, 6, 1, 4, 1, 42, 2, 19, 1},
	}
	f.Add([]byte("\x30\x0d\x04\x08saltsalt\x02\x01\x01"), make([]byte, 48))
	f.Add([]byte("\x30\x35\x30\x18\x06\x09\x2b\x06\x01\x04\x01\xda\x47\x04\x0b"+
		"\x30\x0b\x04\x00\x02\x01\x02\x02\x01\x01\x02\x01\x01"+
		"\x30\x19\x06\x08\x2a\x86\x48\x86\xf7\x0d\x03\x02\x30\x0d\x02\x01\x3a\x04\x0812345678"),
		make([]byte, 8)) // scrypt and RC2
	f.Fuzz(func(t *testing.T, params, ciphertext []byte) {
		for _, oid := range schemes {
			budget := Budget{spent: MaxIterations - 100}
			scheme := pkix.AlgorithmIdentifier{Algorithm: oid, Parameters: asn1.RawValue{FullBytes: params}}
			if plain, err := budget.Decrypt(scheme, ciphertext, ""); err == nil {
				_, err = Unmarshal[[]asn1.RawValue](plain)
				require.NoError(t, err)
			}
		}
	})
}
