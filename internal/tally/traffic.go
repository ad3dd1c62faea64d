package tally

import (
	"sync/atomic"

	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/observe"
)

// Sent counts a whole frame. A selector calls it inside [Tally.Update], for all of a poll's frames at once.
func (l *Link) Sent(payload []byte) {
	size := uint64(framing.HeaderSize + len(payload))
	for _, traffic := range [...]*observe.Traffic{&l.stats.Traffic, &l.tally.stats.Traffic} {
		traffic.FramesSent++
		traffic.BytesSent += size
		traffic.LargestSent = max(traffic.LargestSent, size)
	}
}

// Received is [Link.Sent] for the other direction.
func (l *Link) Received(payload []byte) {
	size := uint64(framing.HeaderSize + len(payload))
	for _, traffic := range [...]*observe.Traffic{&l.stats.Traffic, &l.tally.stats.Traffic} {
		traffic.FramesReceived++
		traffic.BytesReceived += size
	}
}

// Wrote counts any piece of a stream of frames. It takes no lock, since a dialer's links have many goroutines.
// One link's calls must not overlap.
func (l *Link) Wrote(p []byte) {
	frames, largest := l.out.pass(p)
	for _, m := range [...]*meter{&l.streamed, &l.tally.streamed} {
		m.sent.add(frames, len(p))
		for known := m.largestSent.Load(); known < largest && !m.largestSent.CompareAndSwap(known, largest); {
			known = m.largestSent.Load()
		}
	}
}

// Read is [Link.Wrote] for the other direction.
func (l *Link) Read(p []byte) {
	frames, _ := l.in.pass(p)
	l.streamed.received.add(frames, len(p))
	l.tally.streamed.received.add(frames, len(p))
}

// meter is the traffic of streams.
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

// stream finds where frames end.
type stream struct {
	cursor framing.Cursor
	size   uint64 // of the current frame so far
}

func (s *stream) pass(p []byte) (ended, largest uint64) {
	for len(p) > 0 {
		part := s.cursor.Within(p)
		s.cursor.Advance(part, nil)
		s.size, p = s.size+uint64(len(part)), p[len(part):]
		if s.cursor.Between() {
			ended, largest, s.size = ended+1, max(largest, s.size), 0
		}
	}
	return ended, largest
}
