//go:build unix

package soak

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/internal/testkit/leaktest"
)

const (
	// A measurement spans more than a session, so that the links renew undisturbed between two faults.
	readings, readingGap = 8, time.Second

	// franz-go opens and drops a few links as it sees fit, and its buffers vary. The slack does not grow with
	// the length of the run, so a longer one finds a smaller leak.
	heapSlack       = 512 << 10
	goroutineSlack  = 6
	descriptorSlack = 3
)

// usage is what this process holds.
type usage struct{ heap, goroutines, descriptors int }

func (u usage) String() string {
	return fmt.Sprintf("heap %d KiB, %d goroutines, %d descriptors", u.heap>>10, u.goroutines, u.descriptors)
}

// measureUsage returns the least of several readings: requests and renewals come and go, and a leak stays.
func measureUsage() usage {
	least := readUsage()
	for range readings - 1 {
		time.Sleep(readingGap)
		u := readUsage()
		least = usage{
			min(least.heap, u.heap), min(least.goroutines, u.goroutines), min(least.descriptors, u.descriptors),
		}
	}
	return least
}

func readUsage() usage {
	// It takes two collections to empty a sync.Pool.
	runtime.GC()
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return usage{int(memory.HeapAlloc), runtime.NumGoroutine(), leaktest.Descriptors()}
}

func assertFlat(t *testing.T, start, end usage) {
	t.Helper()
	assert.LessOrEqual(t, end.heap, start.heap+heapSlack, "the heap has grown")
	assert.LessOrEqual(t, end.goroutines, start.goroutines+goroutineSlack, "goroutines have piled up")
	assert.LessOrEqual(t, end.descriptors, start.descriptors+descriptorSlack, "descriptors have piled up")
}
