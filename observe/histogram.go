package observe

import (
	"iter"
	"time"
)

// bounds are the upper limits of the buckets. They range from the time of a resumed handshake on loopback to more than
// the default SetupTimeout.
var bounds = [...]time.Duration{
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond,
	50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second, 30 * time.Second,
}

// Histogram counts durations. The zero Histogram is empty.
type Histogram struct {
	Count uint64
	Sum   time.Duration
	// AtMost counts the durations up to each bound of [Histogram.Buckets]. The counts are cumulative.
	AtMost [len(bounds)]uint64
}

// With returns a copy of the histogram with d added.
func (h Histogram) With(d time.Duration) Histogram {
	h.Count, h.Sum = h.Count+1, h.Sum+d
	for i, bound := range bounds {
		if d <= bound {
			h.AtMost[i]++
		}
	}
	return h
}

// Buckets yields each bound, from 1 ms to 30 s, with the count of durations up to it.
func (h Histogram) Buckets() iter.Seq2[time.Duration, uint64] {
	return func(yield func(time.Duration, uint64) bool) {
		for i, bound := range bounds {
			if !yield(bound, h.AtMost[i]) {
				return
			}
		}
	}
}
