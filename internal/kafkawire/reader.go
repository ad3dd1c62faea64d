package kafkawire

import (
	"encoding/binary"
	"math"
)

// reader reads Kafka's primitive types. After a read past the end, every read returns zero and Ok returns false.
type reader struct {
	rest  []byte
	short bool
}

func (r *reader) Ok() bool { return !r.short }

func (r *reader) Span(n int) []byte {
	if n < 0 || n > len(r.rest) {
		r.rest, r.short = nil, true
		return nil
	}
	span := r.rest[:n]
	r.rest = r.rest[n:]
	return span
}

func (r *reader) Uvarint() uint32 {
	value, n := binary.Uvarint(r.rest)
	if n <= 0 || value > math.MaxUint32 {
		r.rest, r.short = nil, true
		return 0
	}
	r.rest = r.rest[n:]
	return uint32(value)
}

// skipTags skips tagged fields. [kmsg.SkipTags] would move r to the heap, which costs an allocation per request.
func (r *reader) skipTags() {
	for tags := r.Uvarint(); tags > 0 && r.Ok(); tags-- {
		r.Uvarint()
		r.Span(int(r.Uvarint()))
	}
}

func (r *reader) int16() int16 {
	if span := r.Span(2); span != nil {
		return int16(binary.BigEndian.Uint16(span))
	}
	return 0
}

func (r *reader) int32() int32 {
	if span := r.Span(4); span != nil {
		return int32(binary.BigEndian.Uint32(span))
	}
	return 0
}
