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

const (
	// startTimeout leaves room for the first download of the image or the jars.
	startTimeout = 5 * time.Minute
	// skipLogVariable names a file of what was skipped, which `make test` prints last.
	skipLogVariable = "KLINK_SKIP_LOG"
)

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
func (s *Shared) Run(m *testing.M) int {
	status := m.Run()
	var err error
	switch {
	case s.broker != nil:
		err = s.broker.Stop()
	case s.skips():
		err = announceSkip("against a real broker", s.err)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return status
}

func (s *Shared) skips() bool { return errors.Is(s.err, ErrNoLauncher) && os.Getenv("CI") != "true" }

func announceSkip(kind string, reason error) error {
	notice := fmt.Sprintf("SKIPPED every test %s: %v\n", kind, reason)
	fmt.Fprint(os.Stderr, notice)
	skipLog := os.Getenv(skipLogVariable)
	if skipLog == "" {
		return nil
	}
	file, err := os.OpenFile(skipLog, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(notice)
	return errors.Join(err, file.Close())
}
