package store

import (
	"bytes"

	"golang.org/x/crypto/cryptobyte"
)

// reader reads big-endian fields. At the end of its input it sets short, and returns zero values.
type reader struct {
	rest  cryptobyte.String
	short bool
}

func (r *reader) bytes(size uint32) []byte {
	var field []byte
	if size > 0 && !r.rest.ReadBytes(&field, int(size)) {
		r.rest, r.short = nil, true
	}
	return field
}

func (r *reader) number(width uint32) uint32 {
	var n uint32
	for _, b := range r.bytes(width) {
		n = n<<8 | uint32(b)
	}
	return n
}

// counted reads a length of the given width, and copies that many bytes.
func (r *reader) counted(width uint32) []byte { return bytes.Clone(r.bytes(r.number(width))) }

// principal reads the number of components, the realm and the components.
func (r *reader) principal(width uint32) Principal {
	count := r.number(width)
	p := Principal{Realm: r.name(width)}
	for ; count > 0 && !r.short; count-- {
		p.Name = append(p.Name, r.name(width))
	}
	return p
}

// name reads a name, and treats a zero byte in it as damage. Errors show names, and a name with a wrong length could
// include the bytes of a key.
func (r *reader) name(width uint32) string {
	name := r.bytes(r.number(width))
	if bytes.IndexByte(name, 0) >= 0 {
		r.rest, r.short = nil, true
	}
	return string(name)
}
