package framing

import (
	"errors"
	"math"
	"slices"

	"github.com/klink/klink/linkerr"
)

// FirstBytes recognizes a peer that speaks another protocol, such as TLS or HTTP, by the first four bytes of its
// stream. The zero FirstBytes has seen no input.
type FirstBytes struct {
	header [HeaderSize]byte
	have   uint8
}

// Done reports whether Check has seen all that it needs.
func (f *FirstBytes) Done() bool { return f.have == HeaderSize }

// Check takes the next input, in any pieces. It returns an error at most once, for the piece with the fourth byte.
func (f *FirstBytes) Check(p []byte) error {
	if f.Done() {
		return nil
	}
	const alert, handshake, majorVersion = 0x15, 0x16, 3
	f.have += uint8(copy(f.header[f.have:], p))
	// Read as a length, a TLS record is over 300 MiB and text is over 500 MiB. No first frame is that large.
	switch header := f.header; {
	case f.have < HeaderSize:
		return nil
	case (header[0] == alert || header[0] == handshake) && header[1] == majorVersion:
		return linkerr.New(linkerr.PeerSpeaksTLS, errors.New("the peer sent a TLS record"))
	case !slices.ContainsFunc(header[:], func(c byte) bool { return c < ' ' || c > '~' }):
		return linkerr.Errorf(linkerr.PeerNotKafka, "the peer sent text that starts with %q", header)
	case header[0] > math.MaxInt8:
		return linkerr.Errorf(linkerr.PeerNotKafka, "the peer's first bytes are % x", header)
	default:
		return nil
	}
}
