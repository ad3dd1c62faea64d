package pbe

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"crypto/pbkdf2"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509/pkix"
	"encoding/binary"
	"fmt"
	"hash"
	"slices"
	"unicode/utf16"

	"golang.org/x/crypto/scrypt"
)

const (
	oidPBKDF2 = "1.2.840.113549.1.5.12"
	oidScrypt = "1.3.6.1.4.1.11591.4.11"

	// maxScryptMemory is OpenSSL's limit. The keys that OpenSSL writes need 16 MiB by default.
	maxScryptMemory = 32 << 20
	// scryptBlock is the memory that scrypt needs for each unit of N*r, and of p*r.
	scryptBlock = 128
)

var errScryptMemory = fmt.Errorf("asks for more than %d MiB for scrypt, which is the limit", maxScryptMemory>>20)

var hmacs = map[string]func() hash.Hash{
	"":                    sha1.New, // the default
	"1.2.840.113549.2.6":  md5.New,
	"1.2.840.113549.2.7":  sha1.New,
	"1.2.840.113549.2.8":  sha256.New224,
	"1.2.840.113549.2.9":  sha256.New,
	"1.2.840.113549.2.10": sha512.New384,
	"1.2.840.113549.2.11": sha512.New,
	"1.2.840.113549.2.12": sha512.New512_224,
	"1.2.840.113549.2.13": sha512.New512_256,
}

// pbkdf2 derives a key of the given size or, for size 0, of the size that kdf states.
func (b *Budget) pbkdf2(kdf pkix.AlgorithmIdentifier, password string, size int) ([]byte, error) {
	if kdf.Algorithm.String() != oidPBKDF2 {
		return nil, unknown(kdf)
	}
	params, err := Unmarshal[struct {
		Salt       []byte
		Iterations int
		KeySize    int                      `asn1:"optional"`
		PRF        pkix.AlgorithmIdentifier `asn1:"optional"`
	}](kdf.Parameters.FullBytes)
	// RFC 9579, section 9: a short MAC key could be guessed.
	const shortestMACKey = 20
	if err != nil || size == 0 && (params.KeySize < shortestMACKey || params.KeySize > sha512.Size) {
		return nil, ErrMalformed
	}
	prf, ok := hmacs[params.PRF.Algorithm.String()]
	if !ok {
		return nil, unknown(params.PRF)
	}
	if err := b.spend(params.Iterations); err != nil {
		return nil, err
	}
	return pbkdf2.Key(prf, password, params.Salt, params.Iterations, cmp.Or(size, params.KeySize))
}

// scrypt derives a key as in RFC 7914. Each block that it mixes counts as one iteration.
func (b *Budget) scrypt(kdf pkix.AlgorithmIdentifier, password string, size int) ([]byte, error) {
	params, err := Unmarshal[struct {
		Salt    []byte
		N, R, P int
	}](kdf.Parameters.FullBytes)
	if err != nil || min(params.N, params.R, params.P) < 1 {
		return nil, ErrMalformed
	}
	if max(params.N, params.P) > maxScryptMemory/scryptBlock/params.R {
		return nil, errScryptMemory
	}
	if params.P > MaxIterations/(params.N*params.R) {
		return nil, ErrTooCostly
	}
	if err := b.spend(params.N * params.R * params.P); err != nil {
		return nil, err
	}
	key, err := scrypt.Key([]byte(password), params.Salt, params.N, params.R, params.P, size)
	if err != nil {
		return nil, ErrMalformed
	}
	return key, nil
}

// The purposes for which a pkcs12KDF derives bytes.
const (
	forKey byte = iota + 1
	forIV
	forMAC
)

// pkcs12KDF is the derivation of RFC 7292, appendix B.2.
type pkcs12KDF struct {
	newHash        func() hash.Hash
	password, salt []byte
	iterations     int
}

func (k pkcs12KDF) derive(purpose byte, size int) []byte {
	h := k.newHash()
	width := h.BlockSize()
	input := slices.Concat(fillBlocks(k.salt, width), fillBlocks(k.password, width))
	var derived []byte
	for len(derived) < size {
		digest := append(bytes.Repeat([]byte{purpose}, width), input...)
		for range k.iterations {
			h.Reset()
			h.Write(digest)
			digest = h.Sum(digest[:0])
		}
		derived = append(derived, digest...)
		addend := fillBlocks(digest, width)
		for block := range slices.Chunk(input, width) {
			for i, carry := width-1, 1; i >= 0; i-- {
				carry += int(block[i]) + int(addend[i])
				block[i], carry = byte(carry), carry>>8
			}
		}
	}
	return derived[:size]
}

// fillBlocks repeats pattern up to the next multiple of width.
func fillBlocks(pattern []byte, width int) []byte {
	filled := make([]byte, (len(pattern)+width-1)/width*width)
	for i := range filled {
		filled[i] = pattern[i%len(pattern)]
	}
	return filled
}

// pkcs12Passwords returns each form in which programs give a password to a pkcs12KDF, the standard one first.
func pkcs12Passwords(password string) [][]byte {
	standard := utf16BE(password + "\x00")
	if password == "" {
		return [][]byte{standard, nil} // Windows leaves out the final zero.
	}
	// OpenSSL before 1.1 took each byte of UTF-8 as a character.
	var widened []byte
	for _, b := range []byte(password + "\x00") {
		widened = append(widened, 0, b)
	}
	return slices.CompactFunc([][]byte{standard, widened}, bytes.Equal)
}

func utf16BE(text string) []byte {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = binary.BigEndian.AppendUint16(encoded, unit)
	}
	return encoded
}
