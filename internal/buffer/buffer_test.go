package buffer_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/internal/testkit/leaktest"
)

func TestGetGivesAnEmptyBufferWithLittleToSpare(t *testing.T) {
	leaktest.Check(t)
	for size, want := range map[int]int{0: 64, 64: 64, 65: 128, 1 << 20: 1 << 20, 64<<20 + 1: 64<<20 + 1} {
		for range 2 {
			b := buffer.Get(size)
			assert.Empty(t, b.B)
			assert.Equal(t, want, cap(b.B))
			b.B = append(b.B, "used"...)
			b.Release()
		}
	}
}

func TestABufferIsOnLoanUntilItsLastRelease(t *testing.T) {
	leaktest.Check(t)
	lent, b := leaktest.Buffers(), buffer.Get(1)
	b.Retain()
	b.Release()
	assert.Equal(t, lent+1, leaktest.Buffers())
	b.Release()
	assert.Equal(t, lent, leaktest.Buffers())
}

func TestUseAfterTheLastHoldPanics(t *testing.T) {
	leaktest.Check(t)
	for _, use := range []func(*buffer.Buffer){(*buffer.Buffer).Retain, (*buffer.Buffer).Release} {
		b := buffer.Get(1)
		b.Release()
		assert.Panics(t, func() { use(b) })
	}
}

func TestRemovingMoreHoldersThanThereArePanics(t *testing.T) {
	b := buffer.Get(1)
	defer b.Release()
	b.AddHolders(2)
	b.RemoveHolders(2)
	assert.Panics(t, func() { b.RemoveHolders(1) })
	b.AddHolders(1) // The call that panicked has lowered the count.
}

func TestAnAbandonedBufferKeepsItsContentWhateverItsHoldersDo(t *testing.T) {
	leaktest.Check(t)
	var account buffer.Account
	b := account.Get(4)
	b.B = append(b.B, "kept"...)
	b.Retain()
	b.Abandon()
	assert.Positive(t, account.Used())
	for range 2 {
		b.Release()
		assert.Zero(t, account.Used())
		assert.Equal(t, "kept", string(b.B))
		b.Retain()
	}
}

func TestAQueueActsAsASliceAndHoldsNothingWhenEmpty(t *testing.T) {
	leaktest.Check(t)
	source := rand.NewChaCha8([32]byte{})
	random, lent := rand.New(source), leaktest.Buffers()
	var q buffer.Queue
	var model []byte
	defer q.Reset()
	for range 3000 {
		p := make([]byte, random.IntN(1<<random.IntN(12)))
		_, _ = source.Read(p)
		switch random.IntN(4) {
		case 0:
			q.Append(p)
			model = append(model, p...)
		case 1:
			q.Commit(copy(q.Space(len(p)), p))
			model = append(model, p...)
		case 2:
			n := min(len(model), 3*len(p))
			q.Consume(n)
			model = model[n:]
		case 3:
			q.Shrink()
			require.LessOrEqual(t, cap(q.Bytes()), max(4*len(model), 256))
		}
		require.True(t, bytes.Equal(model, q.Bytes()))
		require.Equal(t, lent+int64(min(len(model), 1)), leaktest.Buffers())
	}
}
