package blocking

import (
	"errors"
	"math"
	"time"

	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/linkerr"
)

// opening watches the first frames of a link without SASL, where nothing else has shown what the peer speaks.
type opening struct {
	first   [framing.HeaderSize]byte
	heard   int // of first
	in, out framing.Cursor
	guess   framing.LoginGuess
}

func (o *opening) wrote(p []byte) {
	o.out.Advance(p, func(start [8]byte) {
		const clientIDLength = "\x00\x00"
		o.guess.Sent(append(start[:], clientIDLength...), time.Now())
	})
}

// read returns an error for another protocol, which a Kafka client would take for the length of a vast frame.
func (o *opening) read(p []byte) error {
	if o.heard < len(o.first) {
		if o.heard += copy(o.first[o.heard:], p); o.heard == len(o.first) {
			const limit = math.MaxInt32 >> 3 // below any length that text reads as
			// How long a frame may be is the client's to say.
			if _, err := framing.Size(o.first, limit, true); err != nil && !errors.Is(err, linkerr.FrameTooLarge) {
				return err
			}
		}
	}
	o.in.Advance(p, func([8]byte) { o.guess.Received() })
	return nil
}

func (o *opening) isOver() bool { return o.heard == len(o.first) && o.guess.Dismissed() }
