package kdc

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator/gssapi/internal/krb5conf"
	"github.com/klink/klink/authenticator/gssapi/internal/krbtest"
	"github.com/klink/klink/authenticator/gssapi/internal/store"
	"github.com/klink/klink/linkerr"
)

const fuzzUsage = keyusage.TGS_REP_ENCPART_SESSION_KEY

var fuzzRequest = messages.KDCReqBody{Nonce: 7, Realm: krbtest.Realm, SName: types.NewPrincipalName(1, "kafka/a")}

// FuzzReplies uses its input in three ways: as a refusal, as a reply from a KDC that lacks the key, and as the content
// of a reply from a KDC that has the key. The key's type and size are fuzzed too, since a keytab may be damaged.
func FuzzReplies(f *testing.F) {
	now := time.Now().UTC()
	content, err := (&messages.EncKDCRepPart{
		Key: krbtest.Key, Nonce: fuzzRequest.Nonce, SRealm: fuzzRequest.Realm, SName: fuzzRequest.SName,
		Flags: types.NewKrbFlags(), AuthTime: now, EndTime: now.Add(time.Hour),
	}).Marshal()
	require.NoError(f, err)
	fields := sealedReply(f, content)
	service, err := (&messages.TGSRep{KDCRepFields: fields}).Marshal()
	require.NoError(f, err)
	fields.MsgType = msgtype.KRB_AS_REP
	login, err := (&messages.ASRep{KDCRepFields: fields}).Marshal()
	require.NoError(f, err)
	demand := messages.NewKRBError(fuzzRequest.SName, krbtest.Realm, errorcode.KDC_ERR_PREAUTH_REQUIRED, "text")
	// This asks for AES-256.
	demand.EData = []byte("\x30\x14\x30\x12\xa1\x03\x02\x01\x13\xa2\x0b\x04\x09\x30\x07\x30\x05\xa0\x03\x02\x01\x12")
	refusal, err := demand.Marshal()
	require.NoError(f, err)
	for i, seed := range [][]byte{content, service, login, refusal} {
		f.Add(seed, uint8(0), uint8(32))
		f.Add(seed, uint8(i+1), uint8(16))
	}
	otherNonce := bytes.Replace(content, []byte("\x02\x01\x07"), []byte("\x02\x01\x08"), 1)
	f.Add(otherNonce, uint8(0), uint8(32))
	f.Add(bytes.Replace(content, []byte("kafka"), []byte("other"), 1), uint8(0), uint8(32))
	keyTypes := append(slices.Clone(krb5conf.AES), etypeID.RC4_HMAC)
	f.Fuzz(func(t *testing.T, input []byte, keyType, keySize uint8) {
		own := types.EncryptionKey{
			KeyType:  keyTypes[int(keyType)%len(keyTypes)],
			KeyValue: []byte(strings.Repeat("k", int(keySize))),
		}
		checkRefusal(t, input, own)
		checkForgery(t, input, own)
		checkContent(t, input)
	})
}

func sealedReply(tb testing.TB, content []byte) messages.KDCRepFields {
	sealed, err := crypto.GetEncryptedData(content, krbtest.Key, fuzzUsage, 0)
	require.NoError(tb, err)
	return messages.KDCRepFields{
		PVNO: 5, MsgType: msgtype.KRB_TGS_REP, CRealm: krbtest.Realm, CName: types.NewPrincipalName(1, "alice"),
		Ticket: messages.Ticket{TktVNO: 5, Realm: krbtest.Realm, SName: fuzzRequest.SName}, EncPart: sealed,
	}
}

func checkRefusal(t *testing.T, input []byte, own types.EncryptionKey) {
	var refusal messages.KRBError
	if refusal.Unmarshal(input) != nil {
		return
	}
	err := explain(refusal, store.ParsePrincipal("alice"), fuzzRequest)
	require.ErrorAs(t, err, new(*linkerr.Error))
	require.NotRegexp(t, `[\x00-\x1f]`, err.Error())

	// A refusal is not signed, so it must not make a client use a key type that its settings forbid.
	keys := []store.Key{{EncryptionKey: own}, {EncryptionKey: krbtest.Key}}
	if proof, err := timestampProof(keys, []int32{own.KeyType}, refusal); err == nil {
		var sealed types.EncryptedData
		require.NoError(t, sealed.Unmarshal(proof[0].PADataValue))
		require.Equal(t, own.KeyType, sealed.EType)
	}
}

func checkForgery(t *testing.T, input []byte, own types.EncryptionKey) {
	var login messages.ASRep
	var service messages.TGSRep
	for fields, err := range map[*messages.KDCRepFields]error{
		&login.KDCRepFields:   login.Unmarshal(input),
		&service.KDCRepFields: service.Unmarshal(input),
	} {
		if err == nil {
			_, err = open(*fields, fuzzRequest, own, fuzzUsage)
			require.ErrorIs(t, err, errWrongKey)
		}
	}
}

func checkContent(t *testing.T, content []byte) {
	var part messages.EncKDCRepPart
	if part.Unmarshal(content) != nil {
		return // Sealing is slow.
	}
	if ticket, err := open(sealedReply(t, content), fuzzRequest, krbtest.Key, fuzzUsage); err == nil {
		require.Equal(t, fuzzRequest.Nonce, part.Nonce)
		require.True(t, ticket.Server.IsGranter() ||
			strings.EqualFold(ticket.Server.String(), "kafka/a@"+krbtest.Realm))
	}
}
