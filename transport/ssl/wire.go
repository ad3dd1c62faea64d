package ssl

import (
	"encoding/binary"
	"errors"

	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/transport"
)

const (
	recordHeaderSize = 5
	// largestRecord is the limit of RFC 5246, section 6.2.3.
	largestRecord = recordHeaderSize + 16<<10 + 2<<10
	// bufferSize is the most that one system call reads.
	bufferSize = 128 << 10
)

// wire holds the records on their way between crypto/tls and the layer below. It has buffers only while
// it has bytes.
type wire struct {
	lower   transport.Layer
	in, out buffer.Queue
	feeder  feeder
	// direct is set while a write of one record may go straight to the layer below, without a copy.
	direct bool
	// received counts the bytes that the layer below has given.
	received int64
	// readErr is reported only after the records that came before it.
	readErr, writeErr error
}

// fill reads from the layer below, and reports whether that gave any bytes. It reads little more than
// is wanted, since a link that is then paused keeps the rest.
func (w *wire) fill(wanted int) bool {
	if w.readErr != nil {
		return false
	}
	n, err := w.lower.Read(w.in.Space(min(wanted+largestRecord, bufferSize) - w.in.Len()))
	w.in.Commit(n)
	if err != nil && !errors.Is(err, transport.ErrWouldBlock) {
		w.readErr = err
	}
	w.received += int64(n)
	return n > 0
}

// flush writes to the layer below until all is gone, it would block, or it has failed.
func (w *wire) flush() {
	if w.out.Held() > 0 {
		w.out.Consume(w.send(w.out.Bytes()))
	}
}

// send returns how much of p the layer below has taken.
func (w *wire) send(p []byte) (sent int) {
	for sent < len(p) && w.writeErr == nil {
		n, err := w.lower.Write(p[sent:])
		if err != nil && errors.Is(err, transport.ErrWouldBlock) {
			break
		}
		sent, w.writeErr = sent+n, err
	}
	return sent
}

// flushing reports whether there is output that can still go.
func (w *wire) flushing() bool { return w.out.Len() > 0 && w.writeErr == nil }

func (w *wire) hasRecord() bool { return w.feeder.left > 0 || recordSize(w.in.Bytes()) > 0 }

// Read is called by crypto/tls.
func (w *wire) Read(p []byte) (int, error) {
	n := w.feeder.feed(p, w.in.Bytes())
	if n == 0 {
		return 0, starvedError{}
	}
	w.in.Consume(n)
	return n, nil
}

// Write is called by crypto/tls, for which a failed write would be final.
func (w *wire) Write(p []byte) (int, error) {
	sent := 0
	if w.direct && w.out.Len() == 0 {
		sent = w.send(p)
	}
	w.out.Append(p[sent:])
	return len(p), nil
}

// feeder gives crypto/tls whole records, one at a time. Its private buffer then stays at one record, and
// never hides another from us.
type feeder struct {
	left int // of the record that has been begun
}

func (f *feeder) feed(p, input []byte) int {
	if f.left == 0 {
		f.left = recordSize(input)
	}
	n := copy(p, input[:f.left])
	f.left -= n
	return n
}

// recordSize returns the size of the first record, or 0 until it is whole. Input that cannot be a record
// is passed on at once, for crypto/tls to refuse.
func recordSize(input []byte) int {
	const firstType, lastType, majorVersion = 20, 23, 3
	if len(input) < recordHeaderSize {
		return 0
	}
	size := recordHeaderSize + int(binary.BigEndian.Uint16(input[3:]))
	switch {
	case input[0] < firstType || input[0] > lastType || input[1] != majorVersion || size > largestRecord:
		return len(input)
	case len(input) < size:
		return 0
	default:
		return size
	}
}
