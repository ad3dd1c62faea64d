package wire

import (
	"encoding/binary"
	"math"
)

// reader reads Kafka's primitive types from a frame.
// After a malformed field it stays at the frame's end and returns zeros, so a caller checks once, after the walk.
type reader struct {
	frame []byte
	at    int
	// flexible selects compact lengths and tagged fields (KIP-482).
	flexible bool
	failed   bool
}

func (r *reader) fail() { r.at, r.failed = len(r.frame), true }

func (r *reader) left() int { return len(r.frame) - r.at }

// atEnd reports whether the whole frame has been read, and was well formed.
func (r *reader) atEnd() bool { return !r.failed && r.left() == 0 }

// skip reports whether the frame had n more bytes.
func (r *reader) skip(n int) bool {
	if n > r.left() {
		r.fail()
		return false
	}
	r.at += n
	return true
}

func (r *reader) int8() int8 {
	if !r.skip(1) {
		return 0
	}
	return int8(r.frame[r.at-1])
}

func (r *reader) int16() int16 {
	if !r.skip(2) {
		return 0
	}
	return int16(binary.BigEndian.Uint16(r.frame[r.at-2:]))
}

func (r *reader) int32() int32 {
	if !r.skip(4) {
		return 0
	}
	return int32(binary.BigEndian.Uint32(r.frame[r.at-4:]))
}

// uvarint reads what Kafka can: at most five bytes, with a value that fits in an int32.
func (r *reader) uvarint() int {
	value, n := binary.Uvarint(r.frame[r.at:])
	if n <= 0 || n > binary.MaxVarintLen32 || value > math.MaxInt32 {
		r.fail()
		return 0
	}
	r.at += n
	return int(value)
}

// checkLength returns n if the rest of the frame can hold n items of itemSize bytes. Null, which is -1, counts as 0.
func (r *reader) checkLength(n, itemSize int) int {
	if n < -1 || int64(n)*int64(itemSize) > int64(r.left()) {
		r.fail()
		return 0
	}
	return max(n, 0)
}

// count reads the length of an array whose items have at least itemSize bytes each.
// That keeps every loop and every allocation in proportion to the frame's size.
func (r *reader) count(itemSize int) int {
	if r.flexible {
		return r.checkLength(r.uvarint()-1, itemSize)
	}
	return r.checkLength(int(r.int32()), itemSize)
}

// string reads a string, which may be null. The result is a part of the frame.
func (r *reader) string() []byte {
	var n int
	if r.flexible {
		n = r.uvarint() - 1
	} else {
		n = int(r.int16())
	}
	n = r.checkLength(n, 1)
	r.at += n
	return r.frame[r.at-n : r.at]
}

// skipArray skips an array whose items have exactly itemSize bytes each. Records are an array of bytes.
func (r *reader) skipArray(itemSize int) { r.skip(r.count(itemSize) * itemSize) }

// skipStructs skips an array of structs that have size bytes each, and then their tagged fields.
func (r *reader) skipStructs(size int) {
	for range r.count(size) {
		r.skip(size)
		r.skipTags()
	}
}

// tagCount reads how many tagged fields follow. Each has at least a tag and a size.
func (r *reader) tagCount() int { return r.checkLength(r.uvarint(), 2) }

func (r *reader) skipTags() {
	if !r.flexible {
		return
	}
	for range r.tagCount() {
		r.uvarint()
		r.skip(r.uvarint())
	}
}

// startBody skips what follows the fixed fields of a header, and sets the encoding of the body.
func (r *reader) startBody(flexible bool) {
	r.flexible = flexible
	r.skipTags()
}
