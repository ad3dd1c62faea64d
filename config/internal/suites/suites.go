// Package suites reads ssl.cipher.suites: Java's list of standard names, or an OpenSSL cipher string.
package suites

import (
	"crypto/tls"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Allowed is the suites that a setting allows and that Go has.
type Allowed struct {
	TLS12, TLS13 []uint16
	// Missing names the real suites that were left out. It is safe to offer fewer suites.
	Missing []string
}

// AllTLS13 are the suites that Go always offers with TLS 1.3.
var AllTLS13 = []uint16{tls.TLS_AES_128_GCM_SHA256, tls.TLS_AES_256_GCM_SHA384, tls.TLS_CHACHA20_POLY1305_SHA256}

// standardName matches the names of the suites that Java has or once had.
var standardName = regexp.MustCompile(`^(TLS|SSL)_((EC)?DHE?_(RSA|DSS|ECDSA|ANON)|RSA)_WITH_` +
	`(AES_(128|256)_(CBC_SHA(256|384)?|GCM_SHA(256|384))|CHACHA20_POLY1305_SHA256|` +
	`(3DES_EDE_CBC|RC4_128|NULL)_(SHA|SHA256|MD5))$`)

// usable returns Go's suites except RC4 and 3DES, which Java and OpenSSL have also turned off.
func usable() []*tls.CipherSuite {
	all := slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites())
	return slices.DeleteFunc(all, func(s *tls.CipherSuite) bool {
		return strings.Contains(s.Name, "_RC4_") || strings.Contains(s.Name, "_3DES_")
	})
}

// Parse reads either notation. The first name decides which. Its errors do not quote the text.
func Parse(text string) (Allowed, error) {
	items := strings.FieldsFunc(strings.ToUpper(text), func(r rune) bool { return r <= ' ' || r == ',' || r == ':' })
	if len(items) > 0 && !strings.HasPrefix(items[0], "TLS_") && !strings.HasPrefix(items[0], "SSL_") {
		return parseOpenSSL(items)
	}
	var allowed Allowed
	all := usable()
	for i, name := range items {
		at := slices.IndexFunc(all, func(s *tls.CipherSuite) bool { return s.Name == name })
		switch {
		case at >= 0 && slices.Contains(AllTLS13, all[at].ID):
			allowed.TLS13 = add(allowed.TLS13, all[at].ID)
		case at >= 0:
			allowed.TLS12 = add(allowed.TLS12, all[at].ID)
		case standardName.MatchString(name):
			allowed.Missing = append(allowed.Missing, name)
		case name != "TLS_EMPTY_RENEGOTIATION_INFO_SCSV":
			return Allowed{}, fmt.Errorf("item %d is not the name of a cipher suite", i+1)
		}
	}
	return allowed, nil
}

func add(ids []uint16, id uint16) []uint16 {
	if slices.Contains(ids, id) {
		return ids
	}
	return append(ids, id)
}
