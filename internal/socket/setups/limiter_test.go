package setups_test

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/internal/socket/setups"
	"github.com/klink/klink/linkerr"
)

const timeout = 10 * time.Second

func TestAStoppedClockExtendsTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var clock setups.Clock
		began := time.Now()
		limiter := setups.NewLimiter(setups.DefaultLimits, timeout)
		_ = limiter.Run(t.Context(), "a:1", &clock, func(ctx context.Context) *linkerr.Error {
			time.Sleep(time.Second)
			restart := clock.Stop()
			time.Sleep(time.Minute)
			restart()
			<-ctx.Done()
			assert.Equal(t, context.DeadlineExceeded, ctx.Err())
			return nil
		})
		assert.Equal(t, time.Minute+timeout, time.Since(began))
	})
}

func TestSetUpsWithAStoppedClockKeepTheirSlots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := setups.NewLimiter(setups.Limits{PerAddress: 1, Overall: 2}, timeout)
		started, finish := make(chan struct{}, 5), make(chan struct{})
		var running sync.WaitGroup
		for i := range cap(started) {
			running.Go(func() {
				var clock setups.Clock
				_ = limiter.Run(t.Context(), strconv.Itoa(i), &clock, func(context.Context) *linkerr.Error {
					defer clock.Stop()()
					started <- struct{}{}
					<-finish
					return nil
				})
			})
		}
		time.Sleep(time.Minute)
		assert.Len(t, started, 2)
		close(finish)
		running.Wait()
		assert.Len(t, started, 5)
	})
}

func TestOneTimeoutAmongSuccessesFailsNoOtherLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := setups.NewLimiter(setups.Limits{PerAddress: 2, Overall: 2}, timeout)
		var running sync.WaitGroup
		running.Go(func() {
			_ = limiter.Run(t.Context(), "a:1", new(setups.Clock), func(ctx context.Context) *linkerr.Error {
				<-ctx.Done()
				return linkerr.New(linkerr.Timeout, ctx.Err())
			})
		})
		synctest.Wait()
		for range 30 {
			running.Go(func() {
				assert.Nil(t, limiter.Run(t.Context(), "a:1", new(setups.Clock), func(context.Context) *linkerr.Error {
					time.Sleep(time.Second)
					return nil
				}))
			})
		}
		running.Wait()
	})
}
