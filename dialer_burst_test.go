package klink_test

import (
	"context"
	"fmt"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/linkerr"
)

const healthyAddr = "healthy.test:9092"

// newBurstDialer has the default options. Its network takes 4 ms for each connection to healthyAddr, one at a time,
// and no other address ever answers.
func newBurstDialer(t *testing.T) *klink.Dialer {
	dialer, err := klink.NewDialer(klink.Config{})
	require.NoError(t, err)
	busy := make(chan struct{}, 1)
	dialer.Base = func(ctx context.Context, _, addr string) (net.Conn, error) {
		if addr != healthyAddr {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		busy <- struct{}{}
		time.Sleep(4 * time.Millisecond)
		<-busy
		conn, _ := net.Pipe()
		return conn, ctx.Err()
	}
	return dialer
}

func dialAndClose(ctx context.Context, dialer *klink.Dialer, addr string) error {
	conn, err := dialer.DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	return conn.Close()
}

func TestThousandsOfDialsAtOnceAllSucceed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dialer := newBurstDialer(t)
		var dialling sync.WaitGroup
		for range 3000 { // They take 12 s, and SetupTimeout is 10 s.
			dialling.Go(func() { _ = dialAndClose(t.Context(), dialer, healthyAddr) })
		}
		dialling.Wait()
		assert.Zero(t, dialer.Stats().Failures[linkerr.Timeout])
	})
}

func TestSilentHostsDelayNoOtherDialAndTimeOutTogether(t *testing.T) {
	for _, hosts := range []int{1, 10} {
		synctest.Test(t, func(t *testing.T) {
			dialer, began := newBurstDialer(t), time.Now()
			var dialling sync.WaitGroup
			for i := range 2000 {
				dialling.Go(func() {
					assert.ErrorIs(t, dialAndClose(t.Context(), dialer, fmt.Sprintf("dead%d.test:9092", i%hosts)),
						linkerr.Timeout)
				})
			}
			synctest.Wait()
			require.NoError(t, dialAndClose(t.Context(), dialer, healthyAddr))
			assert.Less(t, time.Since(began), 300*time.Millisecond)

			dialling.Wait()
			assert.Less(t, time.Since(began), 15*time.Second)
			assert.EqualValues(t, 2000, dialer.Stats().Failures[linkerr.Timeout])
			assert.Empty(t, dialer.LinkStats())
		})
	}
}

func TestADialInTheQueueEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const deadAddr = "dead.test:9092"
		dialer := newBurstDialer(t)
		for range 200 {
			go dialAndClose(t.Context(), dialer, deadAddr) //nolint:errcheck // It ends with the test.
		}
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began := time.Now()
		err := dialAndClose(ctx, dialer, deadAddr)

		assert.Equal(t, time.Second, time.Since(began))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, deadAddr)
	})
}
