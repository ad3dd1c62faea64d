package keystore

// A secret key in a JCEKS store is a serialized javax.crypto.SealedObject, with no length before it. To reach the
// next entry, this file skips the few parts of Java's serialization that such an object has. It builds no object.

// Type codes of the Java Object Serialization Specification, section 6.4.2.
const (
	javaNull      = 0x70
	javaReference = 0x71
	javaClass     = 0x72
	javaObject    = 0x73
	javaString    = 0x74
	javaArray     = 0x75
	javaEndBlock  = 0x78
)

const (
	javaStreamHeader = 0xaced0005
	// sealedObjectFields is two arrays of bytes and two strings.
	sealedObjectFields = 4
	// maxJavaDepth is twice what a sealed object needs.
	maxJavaDepth = 8
)

func (r *jksReader) skipSealedObject() bool {
	var header uint32
	return r.ReadUint32(&header) && header == javaStreamHeader && r.skipJavaValue(1)
}

func (r *jksReader) skipJavaValue(depth int) bool {
	const handleSize = 4
	var code uint8
	if depth > maxJavaDepth || !r.ReadUint8(&code) {
		return false
	}
	switch code {
	case javaNull:
		return true
	case javaReference:
		return r.Skip(handleSize)
	case javaString:
		return r.skipText()
	case javaClass:
		return r.skipJavaClass(depth)
	case javaArray:
		return r.skipJavaValue(depth+1) && r.readArray(new([]byte))
	case javaObject:
		for range 1 + sealedObjectFields { // The class comes first.
			if !r.skipJavaValue(depth + 1) {
				return false
			}
		}
		return true
	default:
		return false
	}
}

// skipJavaClass skips a class's name, version, flags, fields and superclass. No field is of a primitive type.
func (r *jksReader) skipJavaClass(depth int) bool {
	const versionAndFlagsSize, fieldKindSize = 9, 1
	var fields uint16
	if !r.skipText() || !r.Skip(versionAndFlagsSize) || !r.ReadUint16(&fields) {
		return false
	}
	for range fields {
		if !r.Skip(fieldKindSize) || !r.skipText() || !r.skipJavaValue(depth+1) {
			return false
		}
	}
	var end uint8
	return r.ReadUint8(&end) && end == javaEndBlock && r.skipJavaValue(depth+1)
}
