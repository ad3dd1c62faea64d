// Package leaktest fails a test that leaves a goroutine, a descriptor or a pooled buffer behind.
package leaktest

import (
	"net"
	"testing"

	"go.uber.org/goleak"

	"github.com/klink/klink/internal/buffer"
)

var lent = buffer.Track()

// Check fails the test if it ends with more goroutines, descriptors or pooled buffers than it began with. It
// must be the first call of the test, so that its cleanup runs last. It counts for the whole process, so the
// test cannot be parallel.
func Check(tb testing.TB) {
	tb.Helper()
	startRuntimePoller(tb)
	running, descriptors, buffers := goleak.IgnoreCurrent(), Descriptors(), lent.Load()
	tb.Cleanup(func() {
		if err := goleak.Find(running); err != nil {
			tb.Error(err)
		}
		// Fewer descriptors are not an error, because a finalizer may have closed a file.
		if left := Descriptors() - descriptors; left > 0 {
			tb.Errorf("%d descriptors were left open", left)
		}
		if left := lent.Load() - buffers; left != 0 {
			tb.Errorf("%d pooled buffers were not released", left)
		}
	})
}

// Buffers returns how many pooled buffers are in use.
func Buffers() int64 { return lent.Load() }

// startRuntimePoller makes the Go runtime open its poller's descriptors now. They stay open, and would
// otherwise count as a leak.
func startRuntimePoller(tb testing.TB) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	listener.Close()
}
