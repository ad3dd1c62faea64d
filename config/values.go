package config

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// peek returns a value without marking it as used, and without replacing its references.
func (l *loader) peek(key string) string {
	// This records the key as an input, without undoing an earlier lookup.
	if !l.asked.keys[key] {
		l.asked.keys[key] = false
	}
	if e := l.entries[key]; e != nil {
		return trim(e.value)
	}
	return ""
}

// lookup returns a key's value and whether the key is set, and marks the key as used. It replaces references at the
// first read, so that a key which klink ignores never needs a config provider.
func (l *loader) lookup(key string) (string, bool) {
	l.asked.keys[key] = true
	e := l.entries[key]
	if e == nil {
		return "", false
	}
	if !e.used {
		e.used = true
		expansion, err := l.providers.Expand(e.value)
		if err != nil {
			l.failf(key, "%w", err)
		}
		for _, reason := range expansion.Unresolved {
			l.warnf(key, "a reference is left as written: %s", reason)
		}
		e.value, e.files, e.unresolved = expansion.Value, expansion.Files, len(expansion.Unresolved)
		// Java trims even a password; librdkafka takes one from a map as it is.
		isSecret := strings.HasSuffix(key, "password") || strings.HasSuffix(key, "secret")
		if l.dialect == Java || !isSecret {
			e.value = trim(e.value)
		}
		e.endsInNewline = expansion.EndsInNewline
		l.reviewValue(e)
	}
	return e.value, true
}

func (l *loader) get(key string) string {
	value, _ := l.lookup(key)
	return value
}

// pick chooses among several keys for the same setting. It returns the key with the highest priority that has a value.
// A tie goes to the leftmost key in Java's dialect, and to the rightmost in librdkafka's. If no key has a value, they
// all tie.
func (l *loader) pick(names ...string) string {
	if l.dialect == Librdkafka {
		names = slices.Clone(names)
		slices.Reverse(names)
	}
	set := slices.DeleteFunc(slices.Clone(names), func(key string) bool { return l.peek(key) == "" })
	if len(set) == 0 {
		return names[0]
	}
	picked := slices.MaxFunc(set, func(a, b string) int {
		return cmp.Compare(l.entries[a].priority, l.entries[b].priority)
	})
	for _, key := range set {
		if key != picked {
			l.entries[key].replacedBy = picked
		}
	}
	return picked
}

// oneOf returns the choice that matches the key's value in any letter case. The first choice is the default.
func (l *loader) oneOf(key string, choices ...string) string {
	value := l.get(key)
	i := indexFold(choices, value)
	if i < 0 && value != "" {
		l.failf(key, "must be one of %s, with no quotes and no comment after it", strings.Join(choices, ", "))
	}
	return choices[max(0, i)]
}

func indexFold(choices []string, value string) int {
	return slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, value) })
}

func (l *loader) boolean(key string, fallback bool) bool {
	switch strings.ToLower(l.get(key)) {
	case "true", "t", "1":
		return true
	case "false", "f", "0":
		return false
	case "":
	default:
		l.failf(key, "must be true or false")
	}
	return fallback
}

func (l *loader) integer(key string, least, most int64) (int64, bool) {
	value := l.get(key)
	if value == "" {
		return 0, false
	}
	number, err := strconv.ParseInt(value, 10, 64)
	if err != nil || number < least || number > most {
		l.failf(key, "must be a whole number from %d to %d", least, most)
		return 0, false
	}
	return number, true
}

// milliseconds limits a value to a century, so that it fits a Duration. Java's users write Long.MAX_VALUE for "never".
func (l *loader) milliseconds(key string, least int64) (time.Duration, bool) {
	const century = int64(100 * 365 * 24 * time.Hour / time.Millisecond)
	number, set := l.integer(key, least, math.MaxInt64)
	return time.Duration(max(-century, min(number, century))) * time.Millisecond, set
}
