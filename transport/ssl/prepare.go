package ssl

import (
	"cmp"
	"crypto/tls"
	"time"

	"github.com/klink/klink/internal/tlsconf"
	"github.com/klink/klink/linkerr"
)

// alertTimeout is how long a failed handshake waits for room to send its alert.
const alertTimeout = time.Second

// notTLSAlert is the fatal internal_error alert that Kafka sends to a client that does not use TLS. crypto/tls would
// send nothing, so the client could not tell why the link was closed.
const notTLSAlert = "\x15\x03\x03\x00\x02\x02\x50"

// failure is the state after a failed handshake. err is reported once the alert has been sent, or at reportBy.
type failure struct {
	err      *linkerr.Error
	reportBy time.Time
	state    *tls.ConnectionState // nil if the link broke before crypto/tls had a result
}

func (l *layer) Prepare(now time.Time) (bool, error) {
	if !l.established() {
		return l.advanceHandshake(now)
	}
	// Read still works after either of these errors, so the frames that have arrived are not lost.
	if l.wire.flush(); l.wire.writeErr != nil {
		return true, l.writeFailure()
	}
	if l.clientExpiry != nil {
		return true, l.clientExpiry.Check(now)
	}
	return true, nil
}

// advanceHandshake is Prepare until the handshake has succeeded. The order matters: a finished step's output must be
// collected before the flush, and its input must be consumed before the next step is given the rest.
func (l *layer) advanceHandshake(now time.Time) (bool, error) {
	if l.failure == nil {
		l.collect(now)
	}
	// A failed write does not end the handshake at once, because an unread alert from the peer may explain it.
	l.wire.flush()
	if l.handshake != nil && !l.handshake.computing {
		l.supply(now)
	}
	if l.failure != nil && (!l.flushing() || !now.Before(l.failure.reportBy)) {
		return false, l.failure.err
	}
	return l.established(), l.clientExpiry.Check(now)
}

// collect applies the result of the handshake's current step, if that step has ended.
func (l *layer) collect(now time.Time) {
	result, ok := l.handshake.take()
	if !ok {
		return
	}
	l.setup = result.setup
	l.wire.in.Consume(result.taken)
	l.handshakeSize += result.taken
	l.wire.out.Append(result.output)
	if result.conn == nil {
		return
	}
	if result.err != nil {
		l.fail(result.failure, now)
		l.failure.state = l.setup.State(result.conn, result.err)
		if l.server && l.failure.err.Cause == linkerr.PeerNotTLS {
			l.wire.out.Append([]byte(notTLSAlert))
		}
		return
	}
	l.handshake.known.add(l.handshake.link.Addr)
	l.endHandshake()
	l.setup.Succeeded(false)
	l.conn, l.clientExpiry = result.conn, result.clientExpiry
	l.pipe.handshake, l.pipe.wire = nil, &l.wire
}

// supply starts the handshake's next step once a complete record has arrived. A client's first step needs no input. A
// server starts no goroutine until its first record is complete.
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
		unanswered := !l.server && l.wire.received == 0 && !l.handshake.known.has(l.handshake.link.Addr)
		l.fail(tlsconf.ExplainClose(broken, unanswered), now)
	}
}

func (l *layer) fail(err *linkerr.Error, now time.Time) {
	l.endHandshake()
	l.failure = &failure{err: err, reportBy: now.Add(alertTimeout)}
}

func (l *layer) endHandshake() {
	if l.handshake != nil {
		l.handshake.cancel()
		l.handshake = nil
	}
}
