package yamlfile

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/properties"
)

func TestKeysAreJoinedAndValuesStayAsWritten(t *testing.T) {
	entries, err := Parse([]byte("x: &x\n  p: 1\na:\n  p: 007\n  <<: [*x]\n  q: [b, c]\n  r: ~"))
	require.NoError(t, err)
	assert.Equal(t, "[{x.p 1 2} {a.p 1 2} {a.p 007 4} {a.q b,c 6} {a.r  7}]", fmt.Sprint(entries))
}

func TestAliasesAreLimited(t *testing.T) {
	doubling := "a0: &a0 [x]\n"
	for i := range 25 {
		doubling += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, text := range []string{doubling, "a: &a\n  b: *a", "a: &a\n  <<: *a"} {
		_, err := Parse([]byte(text))
		assert.ErrorContains(t, err, "32 levels deep, or larger than 4 MiB")
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("---\nx: &x\n  p: >\n    q\na:\n  <<: [*x]\n  '[b.c]': [d, {e: ~}]\n---\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, err := Parse(data)
		if err != nil {
			require.ErrorAs(t, err, new(*properties.Error))
		}
		size := 0
		for _, entry := range entries {
			size += len(entry.Key) + len(entry.Value)
		}
		require.LessOrEqual(t, size, maxOutput)
	})
}
