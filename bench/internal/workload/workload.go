// Package workload says what the clients send, and checks what comes back.
package workload

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
)

// HeaderSize is the length that goes before each payload, as in Kafka.
const HeaderSize = 4

// Workload is a pattern of traffic. On each link a client sends a batch of frames, and waits for their
// echoes before the next.
type Workload struct {
	Name      string
	Links     int
	FrameSize int
	InFlight  int
	// Repeats is how many batches each link sends in a round.
	Repeats int
}

// Standard has the workloads of the CPU table. A round of each takes about a tenth of a second.
var Standard = []Workload{
	{Name: "pingpong", Links: 1, FrameSize: 128, InFlight: 1, Repeats: 3000},
	{Name: "links", Links: 1000, FrameSize: 128, InFlight: 1, Repeats: 8},
	{Name: "pipelined", Links: 100, FrameSize: 128, InFlight: 16, Repeats: 30},
	{Name: "bulk", Links: 4, FrameSize: 1 << 20, InFlight: 1, Repeats: 12},
}

// Frames is how many frames a round has.
func (w Workload) Frames() int { return w.Links * w.InFlight * w.Repeats }

// Round is the traffic of one round. It owns every buffer that a client's application would, so that they
// are reused from round to round, and never count as the memory of a link.
type Round struct {
	// Batches has what each link sends, from the link FirstLink on. Other links stay idle.
	Batches   []Batch
	FirstLink int
	Repeats   int
}

// Batch is the frames that one link has in flight.
type Batch struct {
	// Frames has each frame, with its length. Joined is all of them in one slice, which only the floor client uses.
	Joined []byte
	Frames [][]byte
	// Inbox has room for the echo of Joined.
	Inbox []byte
}

// NewRound returns random payloads, so that a mix-up of frames or of links shows.
func (w Workload) NewRound() Round {
	random := rand.NewChaCha8([32]byte{})
	round := Round{Batches: make([]Batch, w.Links), Repeats: w.Repeats}
	for i := range round.Batches {
		joined := make([]byte, w.InFlight*(HeaderSize+w.FrameSize))
		_, _ = random.Read(joined) // It cannot fail.
		frames := slices.Collect(slices.Chunk(joined, HeaderSize+w.FrameSize))
		for _, frame := range frames {
			binary.BigEndian.PutUint32(frame, uint32(w.FrameSize))
		}
		round.Batches[i] = Batch{Joined: joined, Frames: frames, Inbox: make([]byte, len(joined))}
	}
	return round
}

// ErrWrongEcho ends the benchmark.
var ErrWrongEcho = errors.New("an echo differs from the frame that was sent")

// Check compares every byte of an echo.
func Check(sent, echoed []byte) error {
	if !bytes.Equal(sent, echoed) {
		return ErrWrongEcho
	}
	return nil
}

// ReadFrame reads a frame with its length, into the memory of buffer if it fits.
func ReadFrame(from io.Reader, buffer []byte) ([]byte, error) {
	frame := slices.Grow(buffer[:0], HeaderSize)[:HeaderSize]
	if _, err := io.ReadFull(from, frame); err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint32(frame))
	frame = slices.Grow(frame, size)[:HeaderSize+size]
	_, err := io.ReadFull(from, frame[HeaderSize:])
	return frame, err
}
