//go:build linux

package worker

import (
	"runtime"

	"github.com/klink/klink/bench/internal/workload"
)

// MemoryPerLink has a Go client echo one frame on each link, and returns the bytes that each then holds.
func (p *Process) MemoryPerLink(frameSize int) (float64, error) {
	answer, err := p.ask(request{MemoryAfter: frameSize})
	return answer.MemoryPerLink, err
}

func (s *state) memoryAfter(frameSize int) (float64, error) {
	// Large frames on all links at once would exhaust the kernel's socket memory.
	for first := 0; first < s.links; first += wave {
		w := workload.Workload{Links: min(wave, s.links-first), FrameSize: frameSize, InFlight: 1, Repeats: 1}
		round := w.NewRound()
		round.FirstLink = first
		if err := s.client.Run(round); err != nil {
			return 0, err
		}
	}
	return (memoryInUse() - s.memoryWithoutLinks) / float64(s.links), nil
}

// memoryInUse is the heap and the goroutines' stacks, and none of the kernel's buffers.
func memoryInUse() float64 {
	// Collect three times. A sync.Pool is empty only after two collections, and each collection at most halves a stack.
	for range 3 {
		runtime.GC()
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapInuse + stats.StackInuse)
}
