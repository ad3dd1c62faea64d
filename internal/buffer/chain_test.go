package buffer

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestChainBehavesAsABytesBuffer(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random, sizes := rand.New(source), []int{0, 1, 1000, chunkSize - 1, chunkSize, 2*chunkSize + 1}
	var chain Chain
	var model bytes.Buffer
	for range 500 {
		p := make([]byte, sizes[random.IntN(len(sizes))])
		switch choice := random.IntN(21); {
		case choice < 10:
			_, _ = source.Read(p)
			chain.Append(p)
			model.Write(p)
		case choice < 20:
			require.True(t, bytes.Equal(model.Next(len(p)), p[:chain.Take(p)]))
		default:
			chain.Reset()
			model.Reset()
		}
		require.Equal(t, model.Len(), chain.Len())
	}
}
