package keys

import (
	"slices"
	"strings"
)

// maxName is above the length of any real key with its prefix. It limits the work on one name.
const maxName = 256

// bySpelling maps the [Fold] form of each known key to the key.
var bySpelling = func() map[string]string {
	known := map[string]string{}
	others := []string{"client.id", "ssl.bundle", "klink.via", "klink.connect.to"}
	for _, key := range slices.Concat(security, commonOther, javaOther, librdkafkaOther, others) {
		known[Fold(key)] = key
	}
	return known
}()

// fromVariable undoes the way in which Kafka's container image spells a key as a variable.
var fromVariable = strings.NewReplacer("___", "-", "__", "_", "_", ".")

func isSeparator(c byte) bool { return c == '.' || c == '_' || c == '-' }

// Fold drops what differs between spellings of one name: letter case, separators, quotes and brackets.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(`._-"'[]`, r) {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

// Canonical returns the key that name spells. Both ssl.trust-store-location and SSL_TRUSTSTORE_LOCATION give
// ssl.truststore.location. An unknown name stays as it is, unless it is spelt as a variable.
func Canonical(name string) string {
	if key, known := bySpelling[Fold(name)]; known {
		return key
	}
	if strings.Contains(name, ".") {
		return name
	}
	return fromVariable.Replace(strings.ToLower(name))
}

// Split returns the longest known key that name ends with in any spelling, and the prefix before it.
// The key is empty if there is none.
func Split(name string) (prefix, key string) {
	if len(name) > maxName || strings.ContainsAny(name, " \t:=") {
		return "", ""
	}
	name = strings.Trim(name, `"'`)
	for i := range len(name) {
		if i > 0 && !isSeparator(name[i-1]) {
			continue
		}
		if key, known := bySpelling[Fold(name[i:])]; known {
			return name[:i], key
		}
	}
	return "", ""
}

// CutPrefix returns the rest of a name that starts with prefix in any spelling. A separator must follow the prefix.
func CutPrefix(name, prefix string) (rest string, found bool) {
	want := Fold(prefix)
	if want == "" {
		return name, true
	}
	if len(name) > maxName {
		return "", false
	}
	// The prefix "dc." must not match the keys of the cluster "dc-2".
	dotsOnly := strings.HasSuffix(prefix, ".") && strings.Contains(name, ".")
	for i := range len(name) {
		if !isSeparator(name[i]) || dotsOnly && name[i] != '.' {
			continue
		}
		if start := Fold(name[:i]); !strings.HasPrefix(want, start) {
			break
		} else if start == want {
			return name[i+1:], true
		}
	}
	return "", false
}
