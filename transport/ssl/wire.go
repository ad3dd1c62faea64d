package ssl

import (
	"encoding/binary"
	"errors"

	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/transport"
)

const (
	recordHeaderSize = 5
	// largestRecord is the limit of RFC 5246, section 6.2.3.
	largestRecord = recordHeaderSize + 16<<10 + 2<<10
	// bufferSize is the most that one system call reads.
	bufferSize = 128 << 10
)

// wire buffers the encrypted records between crypto/tls and the layer below. It releases its buffers when they are
// empty.
type wire struct {
	// below is what the wire reads and writes: the layer below, or the socket under that layer.
	below   transport.Socket
	in, out buffer.Queue
	feeder  feeder
	// direct is set while a write of one record may go straight to the layer below, without a copy.
	direct bool
	// received counts the bytes read from the layer below.
	received int64
	// readErr is reported only after the records that came before it.
	readErr, writeErr error
}

func newWire(lower transport.Layer) wire {
	if plain, ok := lower.(interface{ BareSocket() socket.Bare }); ok {
		return wire{below: plain.BareSocket()}
	}
	return wire{below: lower}
}

// fill reads from the layer below, and reports whether it got any bytes. It reads at most one record more than wanted,
// because a link that is then muted has to keep the extra bytes in memory.
func (w *wire) fill(wanted int) bool {
	if w.readErr != nil {
		return false
	}
	n, err := w.below.Read(w.in.Space(min(wanted+largestRecord, bufferSize) - w.in.Len()))
	w.in.Commit(n)
	if err != nil && !errors.Is(err, transport.ErrWouldBlock) {
		w.readErr = err
	}
	w.received += int64(n)
	return n > 0
}

// flush writes buffered output until none is left, the layer below would block, or a write fails.
func (w *wire) flush() {
	if w.out.Held() > 0 {
		w.out.Consume(w.send(w.out.Bytes()))
	}
}

// send writes p to the layer below, and returns how many bytes were accepted.
func (w *wire) send(p []byte) (sent int) {
	for sent < len(p) && w.writeErr == nil {
		n, err := w.below.Write(p[sent:])
		if err != nil && errors.Is(err, transport.ErrWouldBlock) {
			break
		}
		sent, w.writeErr = sent+n, err
	}
	return sent
}

// flushing reports whether there is buffered output, and no write has failed.
func (w *wire) flushing() bool { return w.out.Len() > 0 && w.writeErr == nil }

func (w *wire) hasRecord() bool { return w.feeder.left > 0 || recordSize(w.in.Bytes()) > 0 }

// Read is called by crypto/tls.
func (w *wire) Read(p []byte) (int, error) {
	n := w.feeder.feed(p, w.in.Bytes())
	if n == 0 {
		return 0, noRecordError{}
	}
	w.in.Consume(n)
	return n, nil
}

// write takes the output of crypto/tls.
func (w *wire) write(p []byte) {
	if w.direct && w.out.Len() == 0 {
		p = p[w.send(p):]
	}
	w.out.Append(p)
}

// feeder gives crypto/tls complete records, one at a time. The private buffer of crypto/tls then never grows past one
// record, and never holds a further record that Status could not report.
type feeder struct {
	left int // how many bytes of the current record have not been given yet
}

func (f *feeder) feed(p, input []byte) int {
	if f.left == 0 {
		f.left = recordSize(input)
	}
	n := copy(p, input[:f.left])
	f.left -= n
	return n
}

// recordSize returns the size of the first record in input, or 0 if that record is incomplete. If input cannot be a
// record, it returns len(input), so that crypto/tls gets the bytes at once and refuses them.
func recordSize(input []byte) int {
	// The record types run from change_cipher_spec to application_data. Every TLS version has major version 3.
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
