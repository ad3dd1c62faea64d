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
	// loginWindow is long enough for a close that a broker sends at once, and too short for an idle close.
	loginWindow = 5 * time.Second
	// requestStart is a frame's length and the shortest request header.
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
	start       [requestStart]byte // of the request that is being written
	in, out     framing.Cursor
	repliesDue  int       // to the ApiVersions requests
	requestedAt time.Time // of the first request that needs a login
}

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

// explain returns failure, or peer-requires-sasl in place of a close that fits a missing login.
func (p *protocolCheck) explain(failure *linkerr.Error, now time.Time) *linkerr.Error {
	unanswered := p != nil && !p.loginRuledOut && !p.requestedAt.IsZero() && p.in.Between()
	if !unanswered || failure.Cause != linkerr.Closed || now.Sub(p.requestedAt) > loginWindow {
		return failure
	}
	guess := linkerr.Errorf(linkerr.PeerRequiresSASL, "no reply to the first request that needs a login: %w", cmp.Or(failure.Err, io.EOF))
	return guess.At(failure.Addr, linkerr.StageSASL)
}
