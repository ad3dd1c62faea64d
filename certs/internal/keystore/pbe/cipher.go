package pbe

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/des"
	"crypto/rc4"
	"slices"

	"golang.org/x/crypto/blowfish" //nolint:staticcheck // It only reads old key files.
	"golang.org/x/crypto/cast5"    //nolint:staticcheck // It only reads old key files.
)

// encryption is a cipher with a key of one size.
type encryption struct {
	keySize int
	// decrypt returns the plaintext after [sequence] has checked it.
	decrypt func(key, iv, ciphertext []byte) ([]byte, error)
}

var (
	singleDES       = inCBC(8, des.NewCipher)
	tripleDES       = inCBC(24, des.NewTripleDESCipher)
	twoKeyTripleDES = inCBC(16, func(key []byte) (cipher.Block, error) {
		return des.NewTripleDESCipher(slices.Concat(key, key[:8]))
	})
	blowfishCBC = inCBC(16, func(key []byte) (cipher.Block, error) { return blowfish.NewCipher(key) })
	cast5CBC    = inCBC(16, func(key []byte) (cipher.Block, error) { return cast5.NewCipher(key) })
)

func aesCBC(keySize int) encryption { return inCBC(keySize, aes.NewCipher) }

func inCBC(keySize int, create func(key []byte) (cipher.Block, error)) encryption {
	return encryption{keySize, func(key, iv, ciphertext []byte) ([]byte, error) {
		block, err := create(key)
		if err != nil {
			return nil, err
		}
		size := block.BlockSize()
		if len(iv) != size || len(ciphertext) == 0 || len(ciphertext)%size != 0 {
			return nil, ErrMalformed
		}
		padded := make([]byte, len(ciphertext))
		cipher.NewCBCDecrypter(block, iv).CryptBlocks(padded, ciphertext)
		padding := padded[len(padded)-1]
		plaintext, ok := bytes.CutSuffix(padded, bytes.Repeat([]byte{padding}, int(padding)))
		if !ok || padding == 0 || int(padding) > size {
			return nil, ErrWrongPassword
		}
		return sequence(plaintext)
	}}
}

func decryptRC4(key, _, ciphertext []byte) ([]byte, error) {
	stream, err := rc4.NewCipher(key)
	if err != nil {
		return nil, err
	}
	plaintext := make([]byte, len(ciphertext))
	stream.XORKeyStream(plaintext, ciphertext)
	return sequence(plaintext)
}
