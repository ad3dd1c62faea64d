package channel

import (
	"cmp"
	"encoding/binary"
	"io"
	"time"

	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/linkerr"
)

const (
	// loginWindow is how soon after a request a close suggests a missing login. It is long enough for a broker that
	// closes at once, and too short for an idle timeout.
	loginWindow = 5 * time.Second
	// requestStart is the size of a frame's length plus the shortest request header: the API key (2 bytes), the version
	// (2), the correlation id (4) and the length of the client id (2).
	requestStart   = framing.HeaderSize + 10
	apiVersionsKey = 18
)

// protocolCheck watches the first application bytes for two signs of the wrong security protocol:
//
//   - The peer's first bytes are a TLS record, or cannot be the length of a frame.
//   - The peer answers ApiVersions, and closes at the first other request. A SASL listener does that to a client
//     that has not logged in.
type protocolCheck struct {
	first framing.FirstBytes
	// loginRuledOut is set once a missing login cannot be why the peer closes. The fields below are then unused.
	loginRuledOut bool

	startLength uint8
	start       [requestStart]byte // the first bytes of the request that is being written
	in, out     framing.Cursor
	repliesDue  int       // how many ApiVersions requests are unanswered
	requestedAt time.Time // when the first request that needs a login was written
}

// sent inspects application bytes that were written.
func (p *protocolCheck) sent(data []byte, now time.Time) {
	for len(data) > 0 && !p.loginRuledOut && p.requestedAt.IsZero() {
		part := p.out.Within(data)
		p.out.Advance(part)
		data = data[len(part):]
		copied := copy(p.start[p.startLength:], part)
		p.startLength += uint8(copied)
		if copied > 0 && (p.startLength == requestStart || p.out.Between()) {
			p.sentRequest(p.start[framing.HeaderSize:p.startLength], now)
		}
		if p.out.Between() {
			p.startLength = 0
		}
	}
}

func (p *protocolCheck) sentRequest(header []byte, now time.Time) {
	switch {
	// Every API key and version so far fits in one byte, so anything else is not a Kafka request.
	case p.startLength < requestStart || header[0] != 0 || header[2] != 0:
		p.loginRuledOut = true
	case binary.BigEndian.Uint16(header) == apiVersionsKey:
		p.repliesDue++
	default:
		p.requestedAt = now
	}
}

// received inspects application bytes that were read. It returns an error if they belong to another protocol. A reply
// to any request other than ApiVersions rules out a missing login.
func (p *protocolCheck) received(data []byte) error {
	for rest := data; len(rest) > 0 && !p.loginRuledOut; {
		if p.in.Between() {
			p.repliesDue--
			p.loginRuledOut = p.repliesDue < 0
		}
		part := p.in.Within(rest)
		p.in.Advance(part)
		rest = rest[len(part):]
	}
	return p.first.Check(data)
}

func (p *protocolCheck) finished() bool { return p.loginRuledOut && p.first.Done() }

// explain replaces failure with [linkerr.PeerRequiresSASL] if it is a close that suggests a missing login. Otherwise it
// returns failure unchanged. p may be nil.
func (p *protocolCheck) explain(failure *linkerr.Error, now time.Time) *linkerr.Error {
	unanswered := p != nil && !p.loginRuledOut && !p.requestedAt.IsZero() && p.in.Between()
	if !unanswered || failure.Cause != linkerr.Closed || now.Sub(p.requestedAt) > loginWindow {
		return failure
	}
	guess := linkerr.Errorf(linkerr.PeerRequiresSASL,
		"no reply to the first request that needs a login: %w", cmp.Or(failure.Err, io.EOF))
	return guess.At(failure.Addr, linkerr.StageSASL)
}
