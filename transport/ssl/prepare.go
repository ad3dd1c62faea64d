package ssl

import (
	"cmp"
	"time"

	"github.com/klink/klink/internal/tlsconf"
	"github.com/klink/klink/linkerr"
)

// alertPatience is how long a failed handshake waits for room to send its alert.
const alertPatience = time.Second

// notTLSAlert is Kafka's answer to a client that speaks no TLS. crypto/tls would close without a word, and
// leave that client guessing.
const notTLSAlert = "\x15\x03\x03\x00\x02\x02\x50"

// failure is a handshake that has failed, and is sending its alert before it says so.
type failure struct {
	err      *linkerr.Error
	reportBy time.Time
}

func (l *layer) Prepare(now time.Time) (bool, error) {
	if !l.established() {
		return l.shakeHands(now)
	}
	// Read goes on after either error, so the frames that have arrived are not lost.
	if l.wire.flush(); l.wire.writeErr != nil {
		return true, l.writeFailure()
	}
	if l.clientExpiry != nil {
		return true, l.clientExpiry.Check(now)
	}
	return true, nil
}

func (l *layer) shakeHands(now time.Time) (bool, error) {
	if l.failure == nil {
		l.collect(now)
	}
	// A failed write does not end the handshake at once: the peer's alert, still to be read, says more.
	l.wire.flush()
	if l.handshake != nil && !l.handshake.computing {
		l.supply(now)
	}
	if l.failure != nil && (!l.flushing() || !now.Before(l.failure.reportBy)) {
		return false, l.failure.err
	}
	return l.established(), l.clientExpiry.Check(now)
}

// collect takes what the handshake's goroutine has made.
func (l *layer) collect(now time.Time) {
	turn, ok := l.handshake.take()
	if !ok {
		return
	}
	l.setup = turn.setup
	l.wire.in.Consume(turn.taken)
	l.handshakeSize += turn.taken
	l.wire.out.Append(turn.output)
	if turn.conn == nil {
		return
	}
	if turn.err != nil {
		l.failedState = l.setup.State(turn.conn, turn.err)
		l.fail(turn.failure, now)
		if l.server && l.failure.err.Cause == linkerr.PeerNotTLS {
			l.wire.out.Append([]byte(notTLSAlert))
		}
		return
	}
	l.known.add(l.handshake.link.Addr)
	l.endHandshake()
	l.setup.Succeeded(false)
	l.conn, l.clientExpiry, l.pipe.ReadWriter = turn.conn, turn.clientExpiry, &l.wire
}

// supply gives the handshake its next records, once they are whole. A server has no goroutine before that.
func (l *layer) supply(now time.Time) {
	opening := !l.server && !l.handshake.started
	for !opening && !l.wire.hasRecord() {
		if !l.wire.fill(0) {
			break
		}
	}
	l.wire.in.Shrink()
	switch broken := cmp.Or(l.wire.readErr, l.wire.writeErr); {
	case opening || l.wire.hasRecord():
		l.handshake.give(l.wire.in.Bytes())
	case broken != nil:
		l.fail(tlsconf.ExplainClose(broken, !l.server && l.wire.received == 0 && !l.known.has(l.handshake.link.Addr)), now)
	}
}

func (l *layer) fail(err *linkerr.Error, now time.Time) {
	l.endHandshake()
	l.failure = &failure{err: err, reportBy: now.Add(alertPatience)}
}

func (l *layer) endHandshake() {
	if l.handshake != nil {
		l.handshake.cancel()
		l.handshake = nil
	}
}
