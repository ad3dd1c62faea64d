package ssl

import (
	"crypto/tls"
	"errors"
	"slices"
	"time"

	"github.com/klink/klink/internal/tlsconf"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

const (
	recordPayload = 16 << 10
	// writeSize is seven full records, which with their overhead fill one buffer.
	writeSize = 7 * recordPayload
	// backlogLimit bounds the replies that a peer can call for, by key updates, while it reads none.
	backlogLimit = 192 << 10
)

// layer has exactly one of handshake, failure and conn.
type layer struct {
	wire      wire
	conn      *tls.Conn
	handshake *handshake
	failure   *failure
	// clientExpiry is set along with conn, on a server whose client has a certificate.
	clientExpiry *tlsconf.ClientExpiry

	// readErr is reported only after the bytes that came before it.
	readErr error
	// peeked is the first byte of data, if that was found in place of an alert.
	peeked []byte
	// mayHoldPlaintext is set when conn filled the caller's buffer, since it cannot say what it has left.
	mayHoldPlaintext bool
	hadData, server  bool
	// handshakeSize is the input of the handshake, and withoutData the input since the last record that had data.
	handshakeSize, withoutData int
	known                      *knownPeers // nil on a server

	pipe        pipe               // the handshake's goroutine has it until its last turn
	setup       *tlsconf.Handshake // nil until the first turn of the handshake
	failedState *tls.ConnectionState
}

func newLayer(lower transport.Layer, link transport.Link, begin func(tlsconf.Foreign) *tlsconf.Handshake, turns *gate) *layer {
	l := &layer{wire: wire{lower: lower}}
	l.handshake = newHandshake(begin, turns, link, &l.pipe)
	l.pipe = pipe{ReadWriter: l.handshake, local: link.Local, remote: link.Remote}
	return l
}

func (l *layer) established() bool { return l.conn != nil }

func (l *layer) flushing() bool {
	return l.wire.flushing() || l.wire.writeErr == nil && l.wire.lower.Status(0).Output
}

func (l *layer) Read(p []byte) (int, error) {
	if !l.established() {
		return 0, transport.ErrWouldBlock
	}
	n := copy(p, l.peeked)
	l.peeked = l.peeked[n:]
	for start := l.wire.received; n < len(p) && l.readErr == nil; {
		if l.mayHoldPlaintext || l.wire.hasRecord() {
			n += l.decrypt(p[n:])
			continue
		}
		// Records without data, such as key updates, must not keep the loop here.
		if read := l.wire.received - start; read > 0 && n > 0 || read >= bufferSize {
			break
		}
		if !l.wire.fill(len(p) - n) {
			l.readErr = l.wire.readErr
			break
		}
	}
	l.wire.in.Shrink()
	l.wire.flush() // Reading can write: the reply to a key update, or an alert.
	switch {
	case n > 0:
		return n, nil
	case l.readErr != nil:
		return 0, l.readErr
	default:
		return 0, transport.ErrWouldBlock
	}
}

func (l *layer) decrypt(p []byte) int {
	before := l.wire.in.Len()
	n, err := l.conn.Read(p)
	if l.withoutData += before - l.wire.in.Len(); n > 0 {
		l.withoutData = 0
	}
	l.mayHoldPlaintext = n == len(p)
	if n > 0 && !l.hadData {
		l.hadData = true
		l.setup.Succeeded(true)
	}
	switch {
	case err != nil && !errors.Is(err, starvedError{}):
		l.readErr = l.setup.ExplainRead(err, l.hadData)
	case l.wire.out.Len() > backlogLimit:
		l.readErr = linkerr.Errorf(linkerr.Protocol, "the peer keeps asking for key updates and reads none")
	}
	return n
}

func (l *layer) Write(p []byte) (int, error) {
	if l.wire.flush(); l.wire.writeErr != nil {
		return 0, l.writeFailure()
	}
	if !l.established() || l.wire.flushing() {
		return 0, transport.ErrWouldBlock
	}
	p = p[:min(len(p), writeSize)]
	// Several records are gathered for one system call.
	if l.wire.direct = len(p) <= recordPayload; !l.wire.direct {
		const overheadShare, leastOverhead = 128, 128 // above any suite's
		l.wire.out.Reserve(len(p) + len(p)/overheadShare + leastOverhead)
	}
	_, err := l.conn.Write(p)
	if l.wire.direct = false; err != nil {
		return 0, err
	}
	if l.wire.flush(); l.wire.writeErr != nil {
		return 0, l.writeFailure()
	}
	return len(p), nil
}

// writeFailure returns why writes fail, if they do. A TLS 1.3 server refuses a certificate and closes after
// our handshake is over, so a write can fail while the alert that explains it is still unread.
func (l *layer) writeFailure() error {
	if l.wire.writeErr == nil || l.hadData {
		return l.wire.writeErr
	}
	first := make([]byte, 1)
	n, err := l.Read(first)
	l.peeked = first[:n]
	if errors.Is(err, linkerr.ClientCertRefused) || errors.Is(err, linkerr.ClientCertRequired) {
		return err
	}
	return l.wire.writeErr
}

func (l *layer) Status(want transport.Interest) transport.Status {
	switch {
	case l.established():
	case l.handshake != nil && !l.handshake.computing:
		want = transport.Read
	default:
		want = 0
	}
	// After a failed write the socket shows an error, which brings the visit that reports it.
	if l.wire.flushing() || l.established() && l.wire.writeErr != nil {
		want |= transport.Write
	}
	status := l.wire.lower.Status(want)
	status.Held += l.held()
	status.Output = status.Output || l.wire.out.Len() > 0
	if want&transport.Read != 0 && l.established() {
		status.Input = status.Input || l.mayHoldPlaintext || l.wire.hasRecord() || l.readErr != nil || l.wire.readErr != nil
	}
	if due := l.deadline(); !due.IsZero() && (status.Deadline.IsZero() || due.Before(status.Deadline)) {
		status.Deadline = due
	}
	return status
}

// deadline returns when Prepare must be called to report a failure, or zero for never.
func (l *layer) deadline() time.Time {
	switch {
	case l.failure != nil:
		return l.failure.reportBy
	case l.clientExpiry != nil:
		return l.clientExpiry.At
	default:
		return time.Time{}
	}
}

func (*layer) Stage() linkerr.Stage { return linkerr.StageTLS }

func (l *layer) Peer() transport.Peer {
	peer := l.wire.lower.Peer()
	if !l.established() {
		peer.TLS = l.failedState
		return peer
	}
	peer.Encrypted, peer.TLS = true, l.setup.State(l.conn, nil)
	peer.Warnings = slices.Concat(peer.Warnings, l.setup.Warnings())
	if l.server {
		peer.Principal = tlsconf.Principal(peer.TLS)
	}
	return peer
}

// Close makes one attempt at close_notify, behind whatever output is left.
func (l *layer) Close() error {
	l.endHandshake()
	if l.established() {
		_ = l.conn.CloseWrite() // It writes to memory.
		l.wire.flush()
	}
	l.wire.in.Reset()
	l.wire.out.Reset()
	return l.wire.lower.Close()
}
