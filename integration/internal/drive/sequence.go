package drive

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	pace       = 20 * time.Millisecond
	lastRecord = "last"
)

// Sequence produces numbered records and consumes them, and fails the test at a gap or a duplicate. It calls enough
// after each record, and stops producing once that returns true. It returns the number of records.
func (d Driver) Sequence(ctx context.Context, t *testing.T, enough func(consumed int) bool) (consumed int) {
	t.Helper()
	ctx, fail := context.WithCancelCause(ctx)
	var producing sync.WaitGroup
	defer producing.Wait()
	defer fail(nil)
	more, finish := context.WithCancel(ctx)
	defer finish()
	produced := 0
	producing.Go(func() {
		var err error
		if produced, err = d.produceNumbers(ctx, more.Done()); err != nil {
			fail(fmt.Errorf("produce: %w", err))
		}
	})

	for ended := false; !ended; {
		values, err := d.Consume(ctx)
		require.NoError(t, context.Cause(ctx))
		require.NoError(t, err)
		for _, value := range values {
			if ended = string(value) == lastRecord; ended {
				break
			}
			intact := numbered(consumed) == string(value) // require.Equal would print 40 KiB.
			require.True(t, intact, "record %d is %.12q, of %d bytes", consumed, value, len(value))
			if consumed++; more.Err() == nil && enough(consumed) {
				finish()
			}
		}
	}
	producing.Wait()
	require.NoError(t, context.Cause(ctx))
	require.Equal(t, produced, consumed)
	return consumed
}

// produceNumbers counts up until enough is closed, and then marks the end.
func (d Driver) produceNumbers(ctx context.Context, enough <-chan struct{}) (int, error) {
	for n := 0; ; n++ {
		// A ticker could send two records back to back. kafka-go would put the second on another link, and with
		// acks=0 it could then overtake the first.
		<-time.After(pace)
		select {
		case <-enough:
			return n, d.Produce(ctx, []byte(lastRecord))
		default:
		}
		if err := d.Produce(ctx, []byte(numbered(n))); err != nil {
			return n, err
		}
	}
}

// numbered makes every tenth record span several TLS records.
func numbered(n int) string {
	if n%10 == 0 {
		return strconv.Itoa(n) + strings.Repeat(".", 40<<10)
	}
	return strconv.Itoa(n)
}
