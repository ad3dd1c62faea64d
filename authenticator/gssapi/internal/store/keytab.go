package store

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/types"
)

const keytabFormat = 0x0502

// Key is one entry of a keytab.
type Key struct {
	types.EncryptionKey
	Owner   Principal
	Version uint32
}

// KeytabPath returns the file that a keytab's name stands for.
func KeytabPath(name string) (string, error) {
	// These are the first bytes of a keytab, raw and in base64. An error about such a path would show keys.
	if strings.HasPrefix(name, "\x05\x02") || strings.HasPrefix(name, "BQIAA") {
		return "", errors.New("the content of a keytab is given where its path belongs")
	}
	for _, prefix := range []string{"FILE:", "WRFILE:", "file://", "file:"} {
		name = strings.TrimPrefix(name, prefix)
	}
	return name, nil
}

// ParseKeytab returns the keys of owner, newest first. If owner is nil, the keytab must have only one principal. Errors
// continue a sentence that names the file.
func ParseKeytab(data []byte, owner *Principal) ([]Key, error) {
	all, err := parseKeys(data)
	if err != nil {
		return nil, err
	}
	var keys []Key
	present, matching := map[string]bool{}, map[string]bool{}
	for _, key := range all {
		present[key.Owner.String()] = true
		if owner == nil || owner.Matches(key.Owner) {
			keys, matching[key.Owner.String()] = append(keys, key), true
		}
	}
	names := strings.Join(slices.Sorted(maps.Keys(present)), ", ")
	switch {
	case len(all) == 0:
		return nil, errors.New("has no keys")
	case len(matching) == 0:
		return nil, fmt.Errorf("has no key for %s, only for %.500s", owner, names)
	case len(matching) > 1:
		return nil, fmt.Errorf("has several principals, so one must be named in full: %.500s", names)
	}
	slices.SortStableFunc(keys, func(a, b Key) int { return cmp.Compare(b.Version, a.Version) })
	return keys, nil
}

func parseKeys(data []byte) ([]Key, error) {
	file := reader{rest: data}
	if len(data) > 0 && file.number(2) != keytabFormat {
		return nil, errors.New("is not a keytab: was it left in base64, or copied as text?")
	}
	var keys []Key
	for len(file.rest) >= 4 {
		size := int32(file.number(4))
		if size == 0 {
			break
		}
		if size < 0 { // A deleted entry.
			file.bytes(uint32(-size))
			continue
		}
		entry := reader{rest: file.bytes(uint32(size))}
		key := Key{Owner: entry.principal(2)}
		entry.bytes(8) // The type of the name, and when the entry was written.
		key.Version = entry.number(1)
		key.KeyType = int32(entry.number(2))
		key.KeyValue = entry.counted(2)
		if entry.short {
			return nil, errors.New("is cut short or damaged")
		}
		// The optional 32-bit version replaces the 8-bit one, unless it is zero.
		key.Version = cmp.Or(entry.number(4), key.Version)
		keys = append(keys, key)
	}
	return keys, nil
}
