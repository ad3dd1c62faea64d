package offload_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/internal/offload"
	"github.com/klink/klink/internal/testkit/leaktest"
)

func TestAResultCanBeTakenOnceAfterTheWake(t *testing.T) {
	leaktest.Check(t)
	var job offload.Job[int]
	finish, woken := make(chan int), make(chan struct{})
	job.Start(t.Context(), func() { close(woken) }, func(context.Context) int { return <-finish })
	_, ok := job.Take()
	assert.False(t, ok)
	assert.True(t, job.Running())

	finish <- 7
	<-woken
	result, ok := job.Take()
	assert.True(t, ok)
	assert.Equal(t, 7, result)
	assert.False(t, job.Running())
}

func TestCancelEndsTheWorkAndDropsItsResult(t *testing.T) {
	leaktest.Check(t)
	var job offload.Job[int]
	woken := make(chan struct{})
	job.Start(t.Context(), func() { close(woken) }, func(ctx context.Context) int { <-ctx.Done(); return 7 })
	job.Cancel()
	<-woken
	_, ok := job.Take()
	assert.False(t, ok)
}

func TestRecoverShowsOnlyTheRuntimesOwnPanics(t *testing.T) {
	leaktest.Check(t)
	run := func(work func()) (err error) {
		defer offload.Recover("the hook", &err)
		work()
		return nil
	}
	assert.NoError(t, run(func() {}))
	assert.EqualError(t, run(func() { panic("a secret") }), "the hook panicked with a string")
	assert.ErrorContains(t, run(func() { _ = strings.Fields("")[0] }), "index out of range")
}
