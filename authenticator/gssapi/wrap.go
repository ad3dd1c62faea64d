package gssapi

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"
)

// The header of a wrap token (RFC 4121, 4.2.6.2).
const (
	wrapTokenID = "\x05\x04"

	flagsOffset      = 2
	extraCountOffset = 4
	rotationOffset   = 6

	sealedFlag = 2
)

// maxWrapToken is ample for an offer, which has 4 bytes and about 60 of overhead.
const maxWrapToken = 1024

// These errors continue a sentence whose subject is the token. They replace gokrb5's errors, which reveal
// the correct checksum.
var (
	errNotWrapToken = errors.New("is not a wrap token")
	errWrongKey     = errors.New("was not made with the key of this login")
)

func wrap(payload []byte, key types.EncryptionKey, sequence uint64) ([]byte, error) {
	token := gssapi.WrapToken{SndSeqNum: sequence, Payload: payload}
	if err := token.SetCheckSum(key, keyusage.GSSAPI_INITIATOR_SEAL); err != nil {
		return nil, err
	}
	token.EC = uint16(len(token.CheckSum))
	return token.Marshal()
}

// unwrap returns the payload of a server's wrap token, which may be signed or encrypted.
func unwrap(token []byte, key types.EncryptionKey) ([]byte, error) {
	if len(token) <= gssapi.HdrLen || len(token) > maxWrapToken || !bytes.HasPrefix(token, []byte(wrapTokenID)) {
		return nil, errNotWrapToken
	}
	// A sender may rotate the body to the right (RFC 4121, 4.2.5). The header is protected with a rotation of zero.
	header, body := bytes.Clone(token[:gssapi.HdrLen]), token[gssapi.HdrLen:]
	rotation := int(binary.BigEndian.Uint16(header[rotationOffset:])) % len(body)
	body = slices.Concat(body[rotation:], body[:rotation])
	binary.BigEndian.PutUint16(header[rotationOffset:], 0)
	if header[flagsOffset]&sealedFlag != 0 {
		return decryptBody(header, body, key)
	}
	var signed gssapi.WrapToken
	if signed.Unmarshal(slices.Concat(header, body), true) != nil {
		return nil, errNotWrapToken
	}
	if genuine, _ := signed.Verify(key, keyusage.GSSAPI_ACCEPTOR_SEAL); !genuine {
		return nil, errWrongKey
	}
	return signed.Payload, nil
}

// decryptBody returns the payload. The plaintext is the payload, filler, and a copy of the header (RFC 4121, 4.2.4).
func decryptBody(header, body []byte, key types.EncryptionKey) ([]byte, error) {
	cipher, err := crypto.GetEtype(key.KeyType)
	if err != nil {
		return nil, err
	}
	// gokrb5 panics on a message that is shorter than its own overhead.
	if len(body) < cipher.GetConfounderByteSize()+gssapi.HdrLen+cipher.GetHMACBitLength()/8 {
		return nil, errNotWrapToken
	}
	plain, err := cipher.DecryptMessage(key.KeyValue, body, keyusage.GSSAPI_ACCEPTOR_SEAL)
	if err != nil {
		return nil, errWrongKey
	}
	padded, sameHeader := bytes.CutSuffix(plain, header)
	size := len(padded) - int(binary.BigEndian.Uint16(header[extraCountOffset:]))
	if !sameHeader || size < 0 {
		return nil, errNotWrapToken
	}
	return padded[:size], nil
}
