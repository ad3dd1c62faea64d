package tlsconf

import (
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"
)

// keywords are those of RFC 2253, section 2.3. crypto/x509/pkix has another set, without DC and UID.
var keywords = map[string]string{
	"2.5.4.3":                    "CN",
	"2.5.4.6":                    "C",
	"2.5.4.7":                    "L",
	"2.5.4.8":                    "ST",
	"2.5.4.9":                    "STREET",
	"2.5.4.10":                   "O",
	"2.5.4.11":                   "OU",
	"0.9.2342.19200300.100.1.1":  "UID",
	"0.9.2342.19200300.100.1.25": "DC",
}

// attributeSET is one relative distinguished name. The suffix SET tells encoding/asn1 to decode it as a SET.
type attributeSET []attribute

type attribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// distinguishedName formats a name as Java's X500Principal does, because Kafka's ACLs use that text.
func distinguishedName(der []byte) string {
	var name []attributeSET
	if _, err := asn1.Unmarshal(der, &name); err != nil {
		return ""
	}
	var steps []string
	for _, set := range slices.Backward(name) {
		attributes := make([]string, len(set))
		for i, a := range set {
			attributes[i] = a.String()
		}
		steps = append(steps, strings.Join(attributes, "+"))
	}
	return strings.Join(steps, ",")
}

func (a attribute) String() string {
	keyword, known := keywords[a.Type.String()]
	if !known {
		return fmt.Sprintf("%s=#%x", a.Type, a.Value.FullBytes)
	}
	var text string
	if _, err := asn1.Unmarshal(a.Value.FullBytes, &text); err != nil {
		return fmt.Sprintf("%s=#%x", keyword, a.Value.FullBytes)
	}
	return keyword + "=" + escaped(text)
}

// escaped escapes the special characters in a value, so that it cannot be read as several attributes.
func escaped(text string) string {
	const blanks = " \r"
	start, end := len(text)-len(strings.TrimLeft(text, blanks)), len(strings.TrimRight(text, blanks))
	var out strings.Builder
	for i, r := range text {
		switch {
		case r == 0:
			out.WriteString(`\00`)
		case i < start || i >= end || strings.ContainsRune(`,=+<>#;"\`, r):
			out.WriteString(`\` + string(r))
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}
