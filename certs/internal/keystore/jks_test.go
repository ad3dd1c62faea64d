package keystore

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/certs/internal/keystore/pbe"
)

// parseSecretKeys reads a JCEKS store with that many entries, each of which has the given serialized value.
func parseSecretKeys(count int, value string) error {
	entry := "\x00\x00\x00\x03" + "\x00\x00" + "datedate" + "\xac\xed\x00\x05" + value
	store := binary.BigEndian.AppendUint32([]byte(jceksMagic+"\x00\x00\x00\x02"), uint32(count))
	store = append(store, strings.Repeat(entry, count)+strings.Repeat("d", pbe.JKSDigestSize)...)
	_, err := Parse(store, "", &pbe.Budget{})
	return err
}

func TestJCEKSIsLimitedInEntriesAndNesting(t *testing.T) {
	const null, array, noBytes = "\x70", "\x75", "\x00\x00\x00\x00"
	assert.NoError(t, parseSecretKeys(maxJKSEntries, null))
	assert.ErrorIs(t, parseSecretKeys(maxJKSEntries+1, null), errJKSDamaged)
	nested := func(depth int) string {
		return strings.Repeat(array, depth-1) + null + strings.Repeat(noBytes, depth-1)
	}
	assert.NoError(t, parseSecretKeys(1, nested(maxJavaDepth)))
	assert.ErrorIs(t, parseSecretKeys(1, nested(maxJavaDepth+1)), errJKSDamaged)
}
