package keystore

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/crypto/cryptobyte"

	"github.com/klink/klink/certs/internal/keystore/pbe"
)

// JKS and JCEKS have one layout. JCEKS has another cipher for keys, and may also hold secret keys.
const (
	jksMagic   = "\xfe\xed\xfe\xed"
	jceksMagic = "\xce\xce\xce\xce"

	// maxJKSEntries is more than the number of real entries that fit in a store of the largest allowed size.
	maxJKSEntries = 100_000
)

// The kinds of entry.
const (
	privateKeyEntry = iota + 1
	trustedEntry
	secretKeyEntry
)

var errJKSDamaged = errors.New("the JKS or JCEKS store is damaged or cut short")

type jksEntry struct {
	kind         uint32
	alias        cryptobyte.String
	key          []byte
	certificates [][]byte
}

func isJKS(data []byte) bool {
	return bytes.HasPrefix(data, []byte(jksMagic)) || bytes.HasPrefix(data, []byte(jceksMagic))
}

func (s *Store) readJKS(data []byte, password string) error {
	in := jksReader{String: data}
	entries, ok := in.readEntries()
	content := data[:len(data)-len(in.String)]
	var digest []byte
	if !ok || !in.ReadBytes(&digest, pbe.JKSDigestSize) {
		return errJKSDamaged
	}
	// As in Java, there is no check of integrity without a password.
	if password != "" {
		if err := pbe.VerifyJKS(digest, content, password); err != nil {
			return fmt.Errorf("%w, or the store is damaged", err)
		}
	}
	// The order in the file is that of a hash table. Sorting by alias lets users choose which identity comes first.
	slices.SortStableFunc(entries, func(a, b jksEntry) int { return bytes.Compare(a.alias, b.alias) })
	for _, entry := range entries {
		if err := s.addJKSEntry(entry); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) addJKSEntry(entry jksEntry) error {
	name := fmt.Sprintf("entry %.100q", []byte(entry.alias))
	switch entry.kind {
	case trustedEntry:
		s.addCertificate(name, entry.certificates[0], standalone)
	case privateKeyEntry:
		role := leaf
		for _, der := range entry.certificates {
			s.addCertificate("a certificate of "+name, der, role)
			role = issuer
		}
		return s.addKey("the key of "+name, s.shroudedKey(entry.key, convertWithKeytool))
	default:
		s.warn("%s is left out, as it is neither a certificate nor a private key", name)
	}
	return nil
}

// jksReader's methods report whether the input was well formed.
type jksReader struct {
	cryptobyte.String
	version uint32
}

func (r *jksReader) readEntries() ([]jksEntry, bool) {
	var count uint32
	if !r.Skip(len(jksMagic)) || !r.ReadUint32(&r.version) || r.version != 1 && r.version != 2 ||
		!r.ReadUint32(&count) || count > maxJKSEntries {
		return nil, false
	}
	var entries []jksEntry
	for range count {
		var entry jksEntry
		if !r.readEntry(&entry) {
			return nil, false
		}
		entries = append(entries, entry)
	}
	return entries, true
}

func (r *jksReader) readEntry(entry *jksEntry) bool {
	const dateSize = 8
	if !r.ReadUint32(&entry.kind) || !r.ReadUint16LengthPrefixed(&entry.alias) || !r.Skip(dateSize) {
		return false
	}
	switch entry.kind {
	case trustedEntry:
		return r.readCertificates(entry, 1)
	case privateKeyEntry:
		var count uint32
		return r.readArray(&entry.key) && r.ReadUint32(&count) && count <= maxJKSEntries &&
			r.readCertificates(entry, count)
	case secretKeyEntry:
		return r.skipSealedObject()
	default:
		return false
	}
}

func (r *jksReader) readCertificates(entry *jksEntry, count uint32) bool {
	for range count {
		var der []byte
		if r.version == 2 && !r.skipText() || !r.readArray(&der) { // The text is the type, which is always X.509.
			return false
		}
		entry.certificates = append(entry.certificates, der)
	}
	return true
}

func (r *jksReader) readArray(out *[]byte) bool {
	var size uint32
	return r.ReadUint32(&size) && r.ReadBytes(out, int(size))
}

func (r *jksReader) skipText() bool { return r.ReadUint16LengthPrefixed(new(cryptobyte.String)) }
