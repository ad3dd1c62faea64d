package tally

import (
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
