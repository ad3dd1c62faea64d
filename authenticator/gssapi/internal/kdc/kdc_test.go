package kdc

import (
	"context"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator/gssapi/internal/krb5conf"
	"github.com/klink/klink/authenticator/gssapi/internal/krbtest"
	"github.com/klink/klink/authenticator/gssapi/internal/store"
	"github.com/klink/klink/internal/testkit/leaktest"
)

// reply is a KDC's answer before it is encrypted.
type reply struct {
	messages.EncKDCRepPart
	key  types.EncryptionKey
	size int
}

// issuing answers requests for service tickets, after change has seen each answer.
func issuing(t *testing.T, change func(*reply)) krbtest.Answer {
	return func(encoded []byte) []byte {
		var request messages.TGSReq
		assert.NoError(t, request.Unmarshal(encoded))
		body, now := request.ReqBody, time.Now().UTC()
		r := reply{key: krbtest.Key, EncKDCRepPart: messages.EncKDCRepPart{
			Key: krbtest.Key, Nonce: body.Nonce, SRealm: body.Realm, SName: body.SName,
			Flags: types.NewKrbFlags(), AuthTime: now.Add(-time.Hour), StartTime: now, EndTime: now.Add(time.Hour),
		}}
		change(&r)
		plain, err := r.Marshal()
		assert.NoError(t, err)
		sealed, err := crypto.GetEncryptedData(plain, r.key, keyusage.TGS_REP_ENCPART_SESSION_KEY, 0)
		assert.NoError(t, err)
		if r.size > 0 {
			sealed.Cipher = sealed.Cipher[:r.size]
		}
		encoded, err = (&messages.TGSRep{KDCRepFields: messages.KDCRepFields{
			PVNO: 5, MsgType: msgtype.KRB_TGS_REP, CRealm: body.Realm, CName: types.NewPrincipalName(1, "not-alice"),
			Ticket: messages.Ticket{TktVNO: 5, Realm: body.Realm, SName: r.SName}, EncPart: sealed,
		}}).Marshal()
		assert.NoError(t, err)
		return encoded
	}
}

func always(answer []byte) krbtest.Answer { return func([]byte) []byte { return answer } }

func ask(ctx context.Context, t *testing.T, kdcs string) (store.Ticket, error) {
	config, err := krb5conf.Load(krbtest.Krb5Conf(t, kdcs))
	require.NoError(t, err)
	granting := krbtest.Ticket(t, "krbtgt/"+krbtest.Realm, time.Hour)
	return New(config).ServiceTicket(ctx, granting, store.ParsePrincipal("kafka/a"))
}

func TestBusyKDCIsSkipped(t *testing.T) {
	leaktest.Check(t)
	busy := krbtest.KDC(t, krbtest.Refusing(t, errorcode.KDC_ERR_SVC_UNAVAILABLE))
	ticket, err := ask(t.Context(), t, busy+" "+krbtest.KDC(t, issuing(t, func(*reply) {})))
	require.NoError(t, err)
	assert.Equal(t, "kafka/a@A.TEST", ticket.Server.String())
	assert.Equal(t, "alice@A.TEST", ticket.Client.String())
}

func TestUDPIsTriedAfterTCP(t *testing.T) {
	busy := krbtest.Refusing(t, errorcode.KDC_ERR_SVC_UNAVAILABLE)
	_, err := ask(t.Context(), t, krbtest.Serve(t, busy, issuing(t, func(*reply) {})))
	assert.NoError(t, err)
}

func TestWrongRepliesAreRefused(t *testing.T) {
	leaktest.Check(t)
	for name, test := range map[string]struct {
		answer krbtest.Answer
		want   string
	}{
		"nonce": {issuing(t, func(r *reply) { r.Nonce++ }), "answers another request"},
		"server": {
			issuing(t, func(r *reply) { r.SName = types.NewPrincipalName(1, "kafka/b") }),
			"answers another request",
		},
		"realm":     {issuing(t, func(r *reply) { r.SRealm = "B.TEST" }), "answers another request"},
		"key":       {issuing(t, func(r *reply) { r.key.KeyValue = make([]byte, 32) }), "does not decrypt"},
		"cut short": {issuing(t, func(r *reply) { r.size = 3 }), "does not decrypt"},
		"time": {
			issuing(t, func(r *reply) { r.StartTime = r.AuthTime }),
			"clock skew: this machine and the KDC are 1h0m",
		},
		"referrals": {
			issuing(t, func(r *reply) { r.SName = types.NewPrincipalName(2, "krbtgt/A.TEST") }),
			"10 realms in turn",
		},
		"no KDC": {always([]byte("hello")), "cannot be read"},
		"huge":   {always(make([]byte, maxReply+1)), "the limit is 262144"},
		"skew":   {krbtest.Refusing(t, errorcode.KRB_AP_ERR_SKEW), "synchronise the clocks"},
		"policy": {
			krbtest.Refusing(t, errorcode.KDC_ERR_POLICY),
			"refused alice@A.TEST a ticket for kafka/a@A.TEST",
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := ask(t.Context(), t, krbtest.KDC(t, test.answer))
			assert.ErrorContains(t, err, test.want)
		})
	}
}

func TestWaitForASilentKDCEndsWithTheLink(t *testing.T) {
	leaktest.Check(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := ask(ctx, t, krbtest.KDC(t, func([]byte) []byte { cancel(); return nil }))
	assert.ErrorIs(t, err, context.Canceled)
}
