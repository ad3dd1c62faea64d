package stats

import (
	"sync/atomic"
	"time"

	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/observe"
)

// Stream is the record of a dialer's link. A dialer sees only bytes, so Stream finds the frames in them.
type Stream struct {
	*Link
	in, out splitter
}

// OpenStream is [Recorder.Open] for a dialer.
func (r *Recorder) OpenStream(id, addr string, start time.Time) *Stream {
	return &Stream{Link: r.open(id, addr, true, start, new(meter))}
}

// Wrote counts bytes that were written, which need not be whole frames. It takes no lock, because many goroutines use a
// dialer's links at once. Calls for one link must not overlap.
func (l *Stream) Wrote(p []byte) {
	frames, largest := l.out.pass(p)
	for _, m := range [...]*meter{l.streamed, &l.recorder.streamed} {
		m.sent.add(frames, len(p))
		for known := m.largestSent.Load(); known < largest && !m.largestSent.CompareAndSwap(known, largest); {
			known = m.largestSent.Load()
		}
	}
}

// Read is [Stream.Wrote] for the other direction.
func (l *Stream) Read(p []byte) {
	frames, _ := l.in.pass(p)
	l.streamed.received.add(frames, len(p))
	l.recorder.streamed.received.add(frames, len(p))
}

// Frames returns how many whole frames the link has sent and received.
func (l *Stream) Frames() (sent, received uint64) {
	return l.streamed.sent.frames.Load(), l.streamed.received.frames.Load()
}

// meter counts the traffic of one or more streams with atomics.
type meter struct {
	sent, received flow
	largestSent    atomic.Uint64
}

func (m *meter) addTo(traffic *observe.Traffic) {
	traffic.FramesSent += m.sent.frames.Load()
	traffic.BytesSent += m.sent.bytes.Load()
	traffic.FramesReceived += m.received.frames.Load()
	traffic.BytesReceived += m.received.bytes.Load()
	traffic.LargestSent = max(traffic.LargestSent, m.largestSent.Load())
}

type flow struct{ frames, bytes atomic.Uint64 }

func (f *flow) add(frames uint64, bytes int) {
	f.bytes.Add(uint64(bytes))
	if frames > 0 {
		f.frames.Add(frames)
	}
}

// splitter finds where frames end.
type splitter struct {
	cursor framing.Cursor
	size   uint64 // of the current frame so far
}

func (s *splitter) pass(p []byte) (ended, largest uint64) {
	for len(p) > 0 {
		part := s.cursor.Within(p)
		s.cursor.Advance(part)
		s.size, p = s.size+uint64(len(part)), p[len(part):]
		if s.cursor.Between() {
			ended, largest, s.size = ended+1, max(largest, s.size), 0
		}
	}
	return ended, largest
}
