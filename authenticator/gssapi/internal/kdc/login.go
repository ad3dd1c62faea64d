package kdc

import (
	"context"
	"errors"
	"slices"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/iana/patype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/klink/klink/authenticator/gssapi/internal/krb5conf"
	"github.com/klink/klink/authenticator/gssapi/internal/store"
	"github.com/klink/klink/linkerr"
)

// Login gets a ticket-granting ticket. The keys must belong to one principal, and be sorted newest first.
func (c *Client) Login(ctx context.Context, keys []store.Key) (store.Ticket, error) {
	client := keys[0].Owner
	keyTypes, err := c.offer(keys)
	if err != nil {
		return store.Ticket{}, err
	}
	server := store.Granter(client.Realm, client.Realm)
	request := messages.ASReq{KDCReqFields: newRequest(msgtype.KRB_AS_REQ, server, keyTypes)}
	request.ReqBody.CName = wireName(client)
	reply, err := c.askToLogIn(ctx, request)
	refusal, refused := errors.AsType[messages.KRBError](err)
	if refused && refusal.ErrorCode == errorcode.KDC_ERR_PREAUTH_REQUIRED {
		if request.PAData, err = timestampProof(keys, keyTypes, refusal); err == nil {
			reply, err = c.askToLogIn(ctx, request)
		}
	}
	if err != nil {
		return store.Ticket{}, explain(err, client, request.ReqBody)
	}
	for _, key := range keys {
		if key.KeyType != reply.EncPart.EType || !slices.Contains(keyTypes, key.KeyType) {
			continue
		}
		ticket, err := open(reply.KDCRepFields, request.ReqBody, key.EncryptionKey, keyusage.AS_REP_ENCPART)
		if !errors.Is(err, errWrongKey) {
			ticket.Client = client
			return ticket, err
		}
	}
	return store.Ticket{}, wrongKeytab(client)
}

func (c *Client) askToLogIn(ctx context.Context, request messages.ASReq) (reply messages.ASRep, err error) {
	encoded, err := request.Marshal()
	if err != nil {
		return reply, err
	}
	if encoded, err = c.send(ctx, request.ReqBody.Realm, encoded); err == nil && reply.Unmarshal(encoded) != nil {
		err = errUnreadable
	}
	return reply, err
}

// offer lists the allowed key types for a login. The types that the keytab has come first, because the KDC encrypts its
// reply with one of them. The other types follow, because the KDC may use one for the session key.
func (c *Client) offer(keys []store.Key) ([]int32, error) {
	var held, usable, others []int32
	for _, key := range keys {
		if key.Version == keys[0].Version {
			held = append(held, key.KeyType)
		}
	}
	for _, id := range c.config.LoginKeyTypes() {
		if slices.Contains(held, id) {
			usable = append(usable, id)
		} else {
			others = append(others, id)
		}
	}
	if len(usable) == 0 {
		return nil, Hinted(linkerr.BadCredentials, hintKeyTypes,
			"the keytab's keys for %s are %s, and the types allowed are %s",
			keys[0].Owner, krb5conf.TypeNames(held...), krb5conf.TypeNames(others...))
	}
	return append(usable, others...), nil
}

// timestampProof returns the pre-authentication data: the current time, encrypted with the newest key of an allowed
// type. It prefers the types that the KDC asks for.
func timestampProof(keys []store.Key, allowed []int32, demand messages.KRBError) (types.PADataSequence, error) {
	for _, id := range append(demandedTypes(demand), allowed...) {
		i := slices.IndexFunc(keys, func(key store.Key) bool { return key.KeyType == id })
		if i < 0 || !slices.Contains(allowed, id) {
			continue
		}
		now, err := types.GetPAEncTSEncAsnMarshalled()
		if err != nil {
			return nil, err
		}
		sealed, err := crypto.GetEncryptedData(now, keys[i].EncryptionKey, keyusage.AS_REQ_PA_ENC_TIMESTAMP, 0)
		if err != nil {
			break
		}
		encoded, err := sealed.Marshal()
		return types.PADataSequence{{PADataType: patype.PA_ENC_TIMESTAMP, PADataValue: encoded}}, err
	}
	return nil, wrongKeytab(keys[0].Owner)
}

// demandedTypes returns the key types that the KDC asks for. They are only a preference, so it ignores parse errors.
func demandedTypes(demand messages.KRBError) []int32 {
	var methods types.PADataSequence
	_ = methods.Unmarshal(demand.EData)
	var ids []int32
	for _, method := range methods {
		entries, _ := method.GetETypeInfo2()
		for _, entry := range entries {
			ids = append(ids, entry.EType)
		}
	}
	return ids
}
