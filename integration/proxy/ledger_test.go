//go:build unix

package proxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/integration/internal/drive"
)

// pace is slow, since up to 25 clients share the machine with the brokers.
const pace = 250 * time.Millisecond

// numbered makes every tenth record span several TLS records.
func numbered(n int) []byte {
	if n%10 == 0 {
		return []byte(strconv.Itoa(n) + strings.Repeat(".", 40<<10))
	}
	return []byte(strconv.Itoa(n))
}

func numberOf(value []byte) int {
	n, _ := strconv.Atoi(string(bytes.TrimRight(value, "."))) // The ledger compares the whole value.
	return n
}

func partitionOf(value []byte) int { return numberOf(value) % partitions }

// ledger has what one client has produced and consumed. A record may come twice, as after a retry or a rebalance.
// No partition may skip one.
type ledger struct {
	mu       sync.Mutex
	produced int
	// consumed counts each partition's different records.
	consumed [partitions]int
	repeats  int
}

// run produces until enough is closed, and returns once it has consumed every record. It fails if ctx ends first.
func (l *ledger) run(ctx context.Context, t *testing.T, d drive.Driver, enough <-chan struct{}) {
	ctx, stop := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop(nil)
	running.Go(func() { stop(l.consume(ctx, t, d)) })
	l.produce(ctx, t, d, enough)
	for l.awaits(l.mark()) != nil && ctx.Err() == nil {
		<-time.After(pace)
	}
	require.NoError(t, errors.Join(context.Cause(ctx), l.awaits(l.mark())))
	l.mu.Lock()
	defer l.mu.Unlock()
	t.Logf("%d records, and %d repeats", l.produced, l.repeats)
}

// produce sends a record again until it is acknowledged, since sarama and kafka-go give up after a few tries.
func (l *ledger) produce(ctx context.Context, t *testing.T, d drive.Driver, enough <-chan struct{}) {
	for {
		select {
		case <-enough:
			return
		case <-ctx.Done():
			return
		case <-time.After(pace):
		}
		if err := d.Produce(ctx, numbered(l.mark())); err != nil {
			t.Log("produce:", err)
			continue
		}
		l.mu.Lock()
		l.produced++
		l.mu.Unlock()
	}
}

func (l *ledger) consume(ctx context.Context, t *testing.T, d drive.Driver) error {
	for ctx.Err() == nil {
		values, err := d.Consume(ctx)
		// A program has ended at a bare io.EOF. The Go clients report errors that they recover from.
		if err == io.EOF { //nolint:errorlint // A wrapped one is a lost link.
			return errors.New("the client has ended")
		}
		if err != nil && ctx.Err() == nil {
			t.Log("consume:", err)
		}
		for _, value := range values {
			if len(value) == 0 && err != nil {
				continue
			}
			if err := l.record(value); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (l *ledger) record(value []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	n, partition := numberOf(value), partitionOf(value)
	switch next := l.consumed[partition]*partitions + partition; {
	case !bytes.Equal(value, numbered(n)):
		return fmt.Errorf("a record is damaged: %.12q, of %d bytes", value, len(value))
	case n > next:
		return fmt.Errorf("record %d came before record %d", n, next)
	case n < next:
		l.repeats++
	default:
		l.consumed[partition]++
	}
	return nil
}

// mark returns the number of the next record.
func (l *ledger) mark() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.produced
}

// awaits returns an error if a record below the mark has not been consumed.
func (l *ledger) awaits(mark int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for partition, count := range l.consumed {
		if next := count*partitions + partition; next < mark {
			return fmt.Errorf("record %d has not been consumed, and %d have been produced", next, l.produced)
		}
	}
	return nil
}
