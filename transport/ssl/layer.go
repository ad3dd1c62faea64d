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
	// recordPayload is the most plaintext that one TLS record can hold.
	recordPayload = 16 << 10
	// writeSize is the most that one Write accepts. Seven full records and their overhead fit in bufferSize.
	writeSize = 7 * recordPayload
	// backlogLimit limits unsent output. Without it, a peer could request key updates and never read our replies.
	backlogLimit = 192 << 10
)

// layer is the TLS layer of one link. Until Close, exactly one of handshake, failure and conn is not nil.
type layer struct {
	// The fields that every visit uses come first, so that they share few cache lines.
	lower     transport.Layer
	conn      *tls.Conn
	handshake *handshake
	failure   *failure
	// clientExpiry is set together with conn, on a server whose client sent a certificate.
	clientExpiry *tlsconf.ClientExpiry

	// readErr is reported only after the bytes that came before it.
	readErr error
	// handshakeSize counts the input bytes of the handshake. withoutData counts the input bytes since the last record
	// that had application data. Both are for the estimate in held.
	handshakeSize, withoutData int
	// mayHoldPlaintext is set when conn filled the caller's buffer. conn may then have more, and cannot be asked.
	mayHoldPlaintext bool
	hadData, server  bool
	// hasPeeked says that writeFailure read a byte of data while it looked for an alert. Read returns that byte first.
	hasPeeked bool
	peeked    [1]byte

	wire  wire
	pipe  pipe               // owned by the handshake's goroutine until its last step has ended
	setup *tlsconf.Handshake // nil until the first step of the handshake has ended
}

func newLayer(lower transport.Layer, link transport.Link, begin beginFunc, slots *limiter) *layer {
	l := &layer{lower: lower, wire: newWire(lower)}
	l.handshake = newHandshake(begin, slots, link, &l.pipe)
	l.pipe = pipe{handshake: l.handshake, local: link.Local, remote: link.Remote}
	return l
}

func (l *layer) established() bool { return l.conn != nil }

func (l *layer) flushing() bool {
	return l.wire.flushing() || l.wire.writeErr == nil && l.lower.Status(0).Output
}

func (l *layer) Read(p []byte) (int, error) {
	if !l.established() {
		return 0, transport.ErrWouldBlock
	}
	n := 0
	if l.hasPeeked {
		n, l.hasPeeked = copy(p, l.peeked[:]), false
	}
	for start := l.wire.received; n < len(p) && l.readErr == nil; {
		if l.mayHoldPlaintext || l.wire.hasRecord() {
			n += l.decrypt(p[n:])
			continue
		}
		// Limit the reads of one call. Otherwise records without data, such as key updates, could keep it running.
		if read := l.wire.received - start; read > 0 && n > 0 || read >= bufferSize {
			break
		}
		if !l.wire.fill(len(p) - n) {
			l.readErr = l.wire.readErr
			break
		}
	}
	l.wire.in.Shrink()
	l.wire.flush() // Reading can produce output: the reply to a key update, or an alert.
	switch {
	case n > 0:
		return n, nil
	case l.readErr != nil:
		return 0, l.readErr
	default:
		return 0, transport.ErrWouldBlock
	}
}

// decrypt reads plaintext from conn into p, and returns how many bytes. It stores a failure in readErr.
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
	case err != nil && !errors.Is(err, noRecordError{}):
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
	// A single record goes straight to the layer below. Several records are buffered, to share one system call.
	if l.wire.direct = len(p) <= recordPayload; !l.wire.direct {
		// This allows 128 bytes for each record, which is more than any cipher suite adds.
		const overheadDivisor, minOverhead = 128, 128
		l.wire.out.Reserve(len(p) + len(p)/overheadDivisor + minOverhead)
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

// writeFailure returns the error to report for a failed write, or nil if no write has failed.
//
// In TLS 1.3, a server refuses our certificate and closes only after our side of the handshake is over. A write can
// then fail while the alert that explains it is still unread, so writeFailure looks for that alert.
func (l *layer) writeFailure() error {
	if l.wire.writeErr == nil || l.hadData {
		return l.wire.writeErr
	}
	n, err := l.Read(l.peeked[:])
	l.hasPeeked = n > 0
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
	// After a failed write, polling for Write reports the socket's error at once. That visit reports the failure.
	if l.wire.flushing() || l.established() && l.wire.writeErr != nil {
		want |= transport.Write
	}
	status := l.lower.Status(want)
	status.Held += l.held()
	status.Output = status.Output || l.wire.out.Len() > 0
	if want&transport.Read != 0 && l.established() {
		status.Input = status.Input || l.mayHoldPlaintext || l.wire.hasRecord() ||
			l.readErr != nil || l.wire.readErr != nil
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
	peer := l.lower.Peer()
	if !l.established() {
		if l.failure != nil {
			peer.TLS = l.failure.state
		}
		return peer
	}
	peer.Encrypted, peer.TLS = true, l.setup.State(l.conn, nil)
	peer.Warnings = slices.Concat(peer.Warnings, l.setup.Warnings())
	if l.server {
		peer.Principal = tlsconf.Principal(peer.TLS)
	}
	return peer
}

// Close makes one attempt to send the remaining output, followed by close_notify.
func (l *layer) Close() error {
	l.endHandshake()
	if l.established() {
		_ = l.conn.CloseWrite() // This only appends to wire.out.
		l.wire.flush()
	}
	l.wire.in.Reset()
	l.wire.out.Reset()
	return l.lower.Close()
}

const (
	// usualHandshake is more than the input of an ordinary handshake. Every link needs that much, so it is not counted.
	usualHandshake = 8 << 10
	// keptFactor is the most bytes that crypto/tls keeps for each byte of handshake messages. It keeps a buffer that
	// may have doubled, and the parsed certificates.
	keptFactor = 4
)

// held returns the layer's part of [transport.Status.Held]. crypto/tls never shrinks its buffer for handshake messages,
// and does not report its size. That size is therefore estimated from the input.
func (l *layer) held() int {
	return l.wire.in.Held() + l.wire.out.Held() + keptFactor*max(l.handshakeSize+l.withoutData-usualHandshake, 0)
}
