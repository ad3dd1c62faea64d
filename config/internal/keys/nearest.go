package keys

import (
	"slices"
	"strings"
)

const (
	// maxTypos is less than the edit distance from any producer or consumer key to a security key.
	maxTypos = 2
	// maxLength is more than the length of any real key. A longer key may be a stray piece of a secret.
	maxLength = 80
)

var (
	suggestions = slices.Concat(security, commonOther, []string{"config.providers"})
	separators  = strings.NewReplacer("_", ".", "-", ".")
)

// Suggest returns the nearest real key if key looks like a misspelt security key. Otherwise it returns "".
func Suggest(key string) string {
	if len(key) > maxLength || slices.Contains(suggestions, key) || slices.Contains(brokerOnly, key) {
		return ""
	}
	key = strings.TrimPrefix(separators.Replace(strings.ToLower(key)), "kafka.")
	if len(key) > maxLength { // Lower case can be longer: a byte that is not UTF-8 becomes three.
		return ""
	}
	limit := maxTypos
	family, _, dotted := strings.Cut(key, ".")
	if dotted && slices.Contains([]string{"ssl", "tls", "sasl", "security"}, family) {
		limit = maxLength // Any unknown key in these families gets a suggestion.
	}
	return nearestOf(suggestions, key, limit)
}

// nearestOf returns the candidate nearest to key, or "" if none is within limit.
func nearestOf(candidates []string, key string, limit int) string {
	nearest := ""
	for _, candidate := range candidates {
		if d := distance(key, candidate, limit); d <= limit {
			nearest, limit = candidate, d-1
		}
	}
	return nearest
}

// distance returns the Levenshtein distance. It stops early, with a number above limit, once the distance is certain to
// exceed limit. a must have at most maxLength bytes.
func distance(a, b string, limit int) int {
	var row [maxLength + 1]int
	for i := range len(a) + 1 {
		row[i] = i
	}
	for j := range len(b) {
		diagonal := row[0]
		row[0]++
		for i := range len(a) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[i+1] = row[i+1], min(diagonal, row[i]+1, row[i+1]+1)
		}
		if slices.Min(row[:len(a)+1]) > limit {
			return limit + 1
		}
	}
	return row[len(a)]
}
