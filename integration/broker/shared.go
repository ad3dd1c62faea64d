package broker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"
)

// startTimeout leaves room for the first download of the image or the jars.
const startTimeout = 5 * time.Minute

// Shared is one broker for all the tests of a package, started by the first that asks for it.
type Shared struct {
	Config Config

	once   sync.Once
	broker *Broker
	err    error
}

// Get returns the broker, and adds the end of its log to a test that fails. Where Kafka cannot
// run it skips the test, or fails it if CI is "true".
func (s *Shared) Get(tb testing.TB) *Broker {
	tb.Helper()
	s.once.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
		defer cancel()
		began := time.Now()
		if s.broker, s.err = Start(ctx, s.Config); s.err == nil {
			tb.Logf("started %s in %.1f s", s.broker, time.Since(began).Seconds())
		}
	})
	if s.skips() {
		tb.Skip(s.err)
	}
	if s.err != nil {
		tb.Fatal(s.err)
	}
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Logf("the broker's log ends:\n%s", s.broker.LogTail())
		}
	})
	return s.broker
}

// Run is the body of TestMain: it runs the tests, stops the broker and returns the exit status.
func (s *Shared) Run(m *testing.M) int { return RunAll(m, s) }

// RunAll is [Shared.Run] for several brokers.
func RunAll(m *testing.M, brokers ...*Shared) int {
	status := m.Run()
	var errs []error
	for _, s := range brokers {
		switch {
		case s.broker != nil:
			errs = append(errs, s.broker.Stop())
		case s.skips():
			errs = append(errs, announceSkip("against a real broker", s.err))
		}
	}
	if err := errors.Join(errs...); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return status
}

func (s *Shared) skips() bool { return errors.Is(s.err, ErrNoLauncher) && !inCI() }
