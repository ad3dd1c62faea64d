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
	plaintext bool
	heard     bool
	in, out   framing.Cursor
	guess     framing.LoginGuess
}

func (o *opening) wrote(p []byte) {
	o.out.Advance(p, func(start [8]byte) {
		const clientIDLength = "\x00\x00"
		o.guess.Sent(append(start[:], clientIDLength...), time.Now())
	})
}

// read returns an error for a TLS alert, which a Kafka client would take for the length of a vast frame.
func (o *opening) read(p []byte) error {
	first := !o.heard
	o.heard = true
	if first && o.plaintext && len(p) >= framing.HeaderSize {
		const limit = math.MaxInt32 >> 3 // below any length that a TLS record reads as
		if _, err := framing.Size([framing.HeaderSize]byte(p), limit, true); errors.Is(err, linkerr.PeerSpeaksTLS) {
			return err
		}
	}
	o.in.Advance(p, func([8]byte) { o.guess.Received() })
	return nil
}
