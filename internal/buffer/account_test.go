package buffer_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/internal/testkit/leaktest"
)

func TestWhicheverHolderIsLastUnchargesTheAccount(t *testing.T) {
	leaktest.Check(t)
	var account buffer.Account
	for range 200 {
		b := account.Get(100)
		assert.Empty(t, b.B)
		assert.Equal(t, buffer.Cost(100), account.Used())
		b.B = append(b.B, "used"...)
		var others sync.WaitGroup
		for range 2 {
			b.Retain()
			others.Go(b.Release)
		}
		b.Recycle()
		others.Wait()
		assert.Zero(t, account.Used())
	}
}

func TestARetainedBufferIsNotLentAgain(t *testing.T) {
	leaktest.Check(t)
	var account buffer.Account
	kept := account.Get(1)
	kept.Retain()
	kept.Recycle()
	next := account.Get(1)
	assert.NotSame(t, kept, next)
	next.Recycle()
	kept.Release()
	assert.Panics(t, kept.Recycle)
}

func TestAnAccountKeepsFewSpareBuffers(t *testing.T) {
	leaktest.Check(t)
	var account buffer.Account
	lent := make([]*buffer.Buffer, 1000)
	for i := range lent {
		lent[i] = account.Get(4 << 10)
	}
	for _, b := range lent {
		b.Recycle()
	}
	// Spares come back last in, first out, so the first is the last that was kept.
	first := account.Get(4 << 10)
	defer first.Release()
	assert.Same(t, lent[512<<10/buffer.Cost(4<<10)-1], first)
}
