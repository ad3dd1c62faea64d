package leaktest_test

import (
	"fmt"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/internal/testkit/leaktest"
)

// witness is a fake testing.TB that records what Check reports.
type witness struct {
	testing.TB
	cleanup func()
	errors  []string
}

func (w *witness) Cleanup(f func())                  { w.cleanup = f }
func (w *witness) Error(args ...any)                 { w.errors = append(w.errors, fmt.Sprint(args...)) }
func (w *witness) Errorf(format string, args ...any) { w.Error(fmt.Sprintf(format, args...)) }

func TestEachKindOfLeakIsReported(t *testing.T) {
	leaktest.Check(t)
	if runtime.GOOS == "windows" && leaktest.Descriptors() == 0 {
		t.Skip("Windows does not list descriptors")
	}
	w := &witness{TB: t}
	leaktest.Check(w)
	w.cleanup()
	require.Empty(t, w.errors)

	stop := make(chan struct{})
	defer close(stop)
	go func() { <-stop }()
	file, err := os.Open(t.TempDir())
	require.NoError(t, err)
	defer file.Close()
	defer buffer.Get(1).Release()
	w.cleanup()

	require.Len(t, w.errors, 3)
	for i, want := range []string{"goroutines", "1 descriptors", "1 pooled buffers"} {
		assert.Contains(t, w.errors[i], want)
	}
}
