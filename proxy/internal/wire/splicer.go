package wire

import "encoding/binary"

// span is the bytes of a frame from start up to end.
type span struct{ start, end int }

// splicer builds a copy of a frame in which some spans are replaced.
// The caller cuts each span, in the frame's order, and then appends its replacement to out.
type splicer struct {
	frame []byte
	// done is how much of frame has been copied or cut.
	done int
	out  []byte
}

// newSplicer makes room for a copy that is up to growth bytes longer than frame.
func newSplicer(frame []byte, growth int) splicer {
	return splicer{frame: frame, out: make([]byte, 0, len(frame)+growth)}
}

func (s *splicer) cut(old span) {
	s.out = append(s.out, s.frame[s.done:old.start]...)
	s.done = old.end
}

func (s *splicer) finish() []byte { return append(s.out, s.frame[s.done:]...) }

func appendInt16(out []byte, n int16) []byte { return binary.BigEndian.AppendUint16(out, uint16(n)) }

func appendInt32(out []byte, n int32) []byte { return binary.BigEndian.AppendUint32(out, uint32(n)) }

func appendUvarint(out []byte, n int) []byte { return binary.AppendUvarint(out, uint64(n)) }

func appendCount(out []byte, n int, flexible bool) []byte {
	if flexible {
		return appendUvarint(out, n+1)
	}
	return appendInt32(out, int32(n))
}

func appendString(out []byte, s string, flexible bool) []byte {
	if flexible {
		return append(appendUvarint(out, len(s)+1), s...)
	}
	return append(appendInt16(out, int16(len(s))), s...)
}
