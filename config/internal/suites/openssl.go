package suites

import (
	"crypto/tls"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// keywords maps each of OpenSSL's keywords, in upper case, to a pattern for the standard names of its suites.
var keywords = patterns(map[string]string{
	"ALL DEFAULT HIGH":          `.`,
	"ECDHE EECDH KECDHE KEECDH": `_ECDHE_`,
	"ECDH":                      `_ECDH`,
	"RSA KRSA":                  `^TLS_RSA_`,
	"ARSA":                      `_RSA_WITH_`,
	"ECDSA AECDSA":              `_ECDSA_`,
	"AES":                       `_AES_`,
	"AES128":                    `_AES_128_`,
	"AES256":                    `_AES_256_`,
	"AESGCM":                    `_GCM_`,
	"CBC":                       `_CBC_`,
	"CHACHA20":                  `_CHACHA20_`,
	"SHA SHA1":                  `_SHA$`,
	"SHA256":                    `_CBC_SHA256$`,
	"SHA384":                    `_CBC_SHA384$`,
	"SSLV3":                     `^TLS_RSA_.*_SHA$`,
	"TLSV1 TLSV1.0":             `_ECDHE_.*_SHA$`,
	"TLSV1.2":                   `_SHA(256|384)$`,
	// Go has none of these.
	"ANULL ENULL NULL EXP EXPORT LOW MEDIUM MD5 RC2 RC4 DES 3DES IDEA SEED": `^$`,
	"CAMELLIA ARIA AESCCM PSK SRP DSS ADH AECDH DH DHE EDH":                 `^$`,
})

// openSSLName matches OpenSSL's names for the suites that brokers have.
var openSSLName = regexp.MustCompile(
	`^((EC)?DHE-(RSA|DSS|ECDSA)-)?(AES(128|256)-(GCM-)?SHA(256|384)?|CHACHA20-POLY1305|DES-CBC3-SHA)$`)

var toOpenSSL = strings.NewReplacer("TLS_RSA_WITH_", "", "TLS_", "", "_WITH_", "-", "AES_", "AES", "_CBC", "",
	"POLY1305_SHA256", "POLY1305", "_", "-")

func patterns(byWords map[string]string) map[string]*regexp.Regexp {
	compiled := map[string]*regexp.Regexp{}
	for words, pattern := range byWords {
		for word := range strings.FieldsSeq(words) {
			compiled[word] = regexp.MustCompile(pattern)
		}
	}
	return compiled
}

// parseOpenSSL reads a cipher string. It ignores the order of preference, as Go does. A cipher string does not restrict
// TLS 1.3.
func parseOpenSSL(items []string) (Allowed, error) {
	allowed := Allowed{TLS13: AllTLS13}
	all := slices.DeleteFunc(usable(), func(s *tls.CipherSuite) bool { return slices.Contains(AllTLS13, s.ID) })
	banned := map[uint16]bool{}
	for i, item := range items {
		if item == "@STRENGTH" {
			continue
		}
		words := strings.TrimLeft(item, "!-+")
		matched, known := match(all, words)
		if !known {
			return Allowed{}, fmt.Errorf("item %d is not a cipher suite or an OpenSSL keyword that klink knows", i+1)
		}
		if len(matched) == 0 && openSSLName.MatchString(item) {
			allowed.Missing = append(allowed.Missing, item)
		}
		for _, suite := range matched {
			switch item[0] {
			case '!', '-':
				banned[suite.ID] = banned[suite.ID] || item[0] == '!'
				allowed.TLS12 = slices.DeleteFunc(allowed.TLS12, func(id uint16) bool { return id == suite.ID })
			case '+':
			default:
				// A suite that Go considers insecure is added only by its own name, and not by a keyword.
				if !banned[suite.ID] && (!suite.Insecure || openSSLName.MatchString(item)) {
					allowed.TLS12 = add(allowed.TLS12, suite.ID)
				}
			}
		}
	}
	return allowed, nil
}

// match returns the suites that fit every one of the words joined by "+".
func match(all []*tls.CipherSuite, words string) (matched []*tls.CipherSuite, known bool) {
	matched = slices.Clone(all)
	for word := range strings.SplitSeq(words, "+") {
		keyword := keywords[word]
		if keyword == nil && !openSSLName.MatchString(word) {
			return nil, false
		}
		matched = slices.DeleteFunc(matched, func(s *tls.CipherSuite) bool {
			if keyword != nil {
				return !keyword.MatchString(s.Name)
			}
			return toOpenSSL.Replace(s.Name) != word
		})
	}
	return matched, true
}
