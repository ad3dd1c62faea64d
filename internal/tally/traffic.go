package tally

import (
	"sync/atomic"

	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/observe"
)

// Move is whole frames of one link, which a selector counts on its own until the end of its poll.
type Move struct {
	Link    *Link
	traffic observe.Traffic
}

// Sent counts a frame.
func (m *Move) Sent(payload []byte) {
	size := uint64(framing.HeaderSize + len(payload))
	m.traffic.FramesSent++
	m.traffic.BytesSent += size
	m.traffic.LargestSent = max(m.traffic.LargestSent, size)
}

// Received counts a frame.
func (m *Move) Received(payload []byte) {
	m.traffic.FramesReceived++
	m.traffic.BytesReceived += uint64(framing.HeaderSize + len(payload))
}

func (m *Move) addTo(total *observe.Traffic) {
	total.FramesSent += m.traffic.FramesSent
	total.BytesSent += m.traffic.BytesSent
	total.FramesReceived += m.traffic.FramesReceived
	total.BytesReceived += m.traffic.BytesReceived
	total.LargestSent = max(total.LargestSent, m.traffic.LargestSent)
}

// Polled takes a selector's counts at the end of a poll, under one lock.
func (t *Tally) Polled(loop *observe.Loop, moves []Move) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stats.Loop = *loop
	for i := range moves {
		moves[i].addTo(&moves[i].Link.stats.Traffic)
		moves[i].addTo(&t.stats.Traffic)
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
