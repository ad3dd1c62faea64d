package stats

import (
	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/observe"
)

// Frames counts the whole frames of one link during one poll. It needs no lock: the selector passes it to
// [Recorder.Polled] at the end of the poll.
type Frames struct {
	Link    *Link
	traffic observe.Traffic
}

// Sent counts a frame.
func (f *Frames) Sent(payload []byte) {
	size := uint64(framing.HeaderSize + len(payload))
	f.traffic.FramesSent++
	f.traffic.BytesSent += size
	f.traffic.LargestSent = max(f.traffic.LargestSent, size)
}

// Received counts a frame.
func (f *Frames) Received(payload []byte) {
	f.traffic.FramesReceived++
	f.traffic.BytesReceived += uint64(framing.HeaderSize + len(payload))
}

func (f *Frames) addTo(total *observe.Traffic) {
	total.FramesSent += f.traffic.FramesSent
	total.BytesSent += f.traffic.BytesSent
	total.FramesReceived += f.traffic.FramesReceived
	total.BytesReceived += f.traffic.BytesReceived
	total.LargestSent = max(total.LargestSent, f.traffic.LargestSent)
}

// Polled records a selector's counts at the end of a poll. It takes the lock once for all links.
func (r *Recorder) Polled(loop *observe.Loop, frames []Frames) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stats.Loop = *loop
	for i := range frames {
		frames[i].addTo(&frames[i].Link.traffic)
		frames[i].addTo(&r.stats.Traffic)
	}
}
