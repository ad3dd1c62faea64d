//go:build unix

package main

import (
	"bytes"
	"errors"
	"math/rand/v2"
)

// workload is a pattern of traffic. On each link a client sends a batch of frames, and waits for their
// echoes before the next.
type workload struct {
	Name      string
	Links     int
	FrameSize int
	InFlight  int
	// Batches is how many each link sends in a round.
	Batches int
}

var workloads = []workload{
	{Name: "pingpong", Links: 1, FrameSize: 128, InFlight: 1, Batches: 5000},
	{Name: "links", Links: 1000, FrameSize: 128, InFlight: 1, Batches: 15},
	{Name: "pipelined", Links: 100, FrameSize: 128, InFlight: 16, Batches: 40},
	{Name: "bulk", Links: 4, FrameSize: 1 << 20, InFlight: 1, Batches: 30},
}

func (w workload) framesPerRound() int { return w.Links * w.InFlight * w.Batches }

// batch returns a link's payloads. Each differs from all others, so that a mix-up shows.
func (w workload) batch(link int) [][]byte {
	random := rand.NewChaCha8([32]byte{byte(link), byte(link >> 8), byte(link >> 16)})
	payloads := make([][]byte, w.InFlight)
	for i := range payloads {
		payloads[i] = make([]byte, w.FrameSize)
		_, _ = random.Read(payloads[i]) // It cannot fail.
	}
	return payloads
}

var errWrongEcho = errors.New("an echo differs from the frame that was sent")

func checkEcho(sent, echoed []byte) error {
	if !bytes.Equal(sent, echoed) {
		return errWrongEcho
	}
	return nil
}
