package fleet

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"

	"github.com/klink/klink/klinktest"
)

// marker starts each frame, so that the endpoint never mistakes random bytes for a request that it answers itself.
const marker = "echo"

// Echo is the handler that [Fleet.Exchange] expects at the other end.
func Echo(_ context.Context, request klinktest.Request) ([]byte, error) { return request.Payload, nil }

// Exchange runs the given number of rounds. Each round sends a random frame of size bytes on every link, and waits for
// all the echoes. Exchange returns how many frames came back, and fails if one differs from what was sent.
func (f *Fleet) Exchange(ctx context.Context, rounds, size int) (echoed int, err error) {
	awaited := make(map[string][]byte, len(f.ids))
	for range rounds {
		for _, id := range f.ids {
			awaited[id] = randomFrame(size)
			if err := f.sel.Send(id, awaited[id]); err != nil {
				return echoed, err
			}
		}
		for len(awaited) > 0 {
			got, err := f.poll(ctx)
			if err != nil {
				return echoed, err
			}
			for _, r := range got.Receives {
				if sent, ok := awaited[r.ID]; !ok || !bytes.Equal(sent, r.Payload) {
					return echoed, fmt.Errorf("link %s got back a frame that it did not send", r.ID)
				}
				delete(awaited, r.ID)
				echoed++
			}
		}
	}
	return echoed, nil
}

func randomFrame(size int) []byte {
	frame := make([]byte, size)
	rand.Read(frame)
	copy(frame, marker)
	return frame
}
