// Package ber converts ASN.1 from BER to the DER that encoding/asn1 reads. Bouncy Castle, NSS and Windows write BER.
package ber

import (
	"errors"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

const (
	// maxDepth is about three times the depth of a certificate in a bundle. Each level copies its content once.
	maxDepth = 32
	// maxLengthSize is the most bytes that a length may be written in.
	maxLengthSize = 8

	constructed = 0x20
	longTag     = 0x1f
	indefinite  = 0x80
	endOfValues = "\x00\x00"
)

// ErrMalformed is the error for invalid input. It does not quote the input, which may be a key.
var ErrMalformed = errors.New("damaged or cut short")

// ToDER rewrites the first value in data, and returns the bytes after that value as rest. It gives each length
// its shortest definite form, and joins the parts of an OCTET STRING. It does not sort sets.
func ToDER(data []byte) (der, rest []byte, err error) {
	in := cryptobyte.String(data)
	tag, content, ok := readValue(&in, 1)
	if !ok {
		return nil, nil, ErrMalformed
	}
	return appendValue(nil, tag, content), in, nil
}

func readValue(in *cryptobyte.String, depth int) (tag asn1.Tag, content []byte, ok bool) {
	var lengthByte uint8
	if depth > maxDepth || !in.ReadUint8((*uint8)(&tag)) || tag&longTag == longTag || !in.ReadUint8(&lengthByte) {
		return 0, nil, false
	}
	if lengthByte == indefinite {
		tag, content, ok = readParts(in, tag, depth, true)
		return tag, content, ok && in.Skip(len(endOfValues))
	}
	if content, ok = readContent(in, lengthByte); !ok || tag&constructed == 0 {
		return tag, content, ok
	}
	return readParts((*cryptobyte.String)(&content), tag, depth, false)
}

// readContent reads the rest of a definite length, and then that many bytes.
func readContent(in *cryptobyte.String, lengthByte uint8) (content []byte, ok bool) {
	length := uint64(lengthByte)
	if lengthByte > indefinite {
		var digits []byte
		if size := int(lengthByte - indefinite); size > maxLengthSize || !in.ReadBytes(&digits, size) {
			return nil, false
		}
		length = 0
		for _, digit := range digits {
			length = length<<8 | uint64(digit)
		}
	}
	ok = length <= uint64(len(*in)) && in.ReadBytes(&content, int(length))
	return content, ok
}

// readParts reads the values inside a constructed value. It stops at the end of in or, if untilMarker is set,
// before the marker that ends an indefinite length.
func readParts(
	in *cryptobyte.String, tag asn1.Tag, depth int, untilMarker bool,
) (_ asn1.Tag, content []byte, ok bool) {
	if tag&constructed == 0 {
		return 0, nil, false
	}
	if tag == asn1.OCTET_STRING|constructed {
		tag = asn1.OCTET_STRING
	}
	for !in.Empty() {
		if untilMarker && len(*in) >= len(endOfValues) && string((*in)[:len(endOfValues)]) == endOfValues {
			break
		}
		partTag, part, ok := readValue(in, depth+1)
		switch {
		case !ok, tag == asn1.OCTET_STRING && partTag != tag:
			return 0, nil, false
		case tag == asn1.OCTET_STRING:
			content = append(content, part...)
		default:
			content = appendValue(content, partTag, part)
		}
	}
	return tag, content, true
}

func appendValue(der []byte, tag asn1.Tag, content []byte) []byte {
	out := cryptobyte.NewBuilder(der)
	out.AddASN1(tag, func(value *cryptobyte.Builder) { value.AddBytes(content) })
	return out.BytesOrPanic() // It fails only for a long tag, which readValue refuses, or at 4 GiB.
}
