package text

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns the text of a file without its byte order mark. UTF-16 that has a mark becomes UTF-8.
// All other bytes stay as they are, even those that are not valid UTF-8.
func Decode(data []byte) string {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // These decoders never fail.
	return string(decoded)
}
