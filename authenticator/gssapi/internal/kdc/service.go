package kdc

import (
	"context"
	"errors"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/iana/patype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/klink/klink/authenticator/gssapi/internal/store"
	"github.com/klink/klink/linkerr"
)

// maxRealms is MIT's limit on a chain of referrals.
const maxRealms = 10

// ServiceTicket uses a ticket-granting ticket to get a ticket for server, through other realms if necessary. If server
// has no realm, it asks the client's own KDC and follows the referrals.
func (c *Client) ServiceTicket(ctx context.Context, ticket store.Ticket, server store.Principal) (store.Ticket, error) {
	for range maxRealms {
		realm := ticket.Server.Name[1]
		next := store.Granter(realm, server.Realm)
		if server.Realm == "" || server.Realm == realm {
			server.Realm, next = "", store.Principal{Name: server.Name, Realm: realm}
		}
		var err error
		if ticket, err = c.requestTicket(ctx, ticket, next); err != nil || !ticket.Server.IsGranter() {
			return ticket, err
		}
	}
	return store.Ticket{}, Hinted(linkerr.CredentialsUnavailable,
		"name the broker's realm under [domain_realm] in krb5.conf",
		"%d realms in turn referred the request for %s to another", maxRealms, server)
}

// requestTicket makes one TGS exchange.
func (c *Client) requestTicket(
	ctx context.Context, granting store.Ticket, server store.Principal,
) (store.Ticket, error) {
	request := messages.TGSReq{KDCReqFields: newRequest(msgtype.KRB_TGS_REQ, server, c.config.SessionKeyTypes())}
	types.SetFlag(&request.ReqBody.KDCOptions, flags.Canonicalize) // This asks for referrals (RFC 6806).
	encoded, err := sign(request, granting)
	if err == nil {
		encoded, err = c.send(ctx, server.Realm, encoded)
	}
	if err != nil {
		return store.Ticket{}, explain(err, granting.Client, request.ReqBody)
	}
	var reply messages.TGSRep
	if reply.Unmarshal(encoded) != nil {
		return store.Ticket{}, errUnreadable
	}
	ticket, err := open(reply.KDCRepFields, request.ReqBody, granting.SessionKey, keyusage.TGS_REP_ENCPART_SESSION_KEY)
	if errors.Is(err, errWrongKey) {
		err = Hinted(linkerr.CredentialsUnavailable, hintNotKDC, "%w", err)
	}
	ticket.Client = granting.Client // The reply's copy of the name is not protected.
	return ticket, err
}

// sign encodes the request with an AP-REQ, which has the ticket-granting ticket and a checksum of the request's body.
func sign(request messages.TGSReq, granting store.Ticket) ([]byte, error) {
	body, err := request.ReqBody.Marshal()
	if err != nil {
		return nil, err
	}
	cipher, err := crypto.GetEtype(granting.SessionKey.KeyType)
	if err != nil {
		return nil, unusableKey(granting)
	}
	sum, err := cipher.GetChecksumHash(granting.SessionKey.KeyValue, body,
		keyusage.TGS_REQ_PA_TGS_REQ_AP_REQ_AUTHENTICATOR_CHKSUM)
	if err != nil {
		return nil, unusableKey(granting)
	}
	checksum := types.Checksum{CksumType: cipher.GetHashID(), Checksum: sum}
	proof, _, err := Present(granting, checksum, types.EncryptionKey{})
	if err != nil {
		return nil, err
	}
	request.PAData = types.PADataSequence{{PADataType: patype.PA_TGS_REQ, PADataValue: proof}}
	return request.Marshal()
}
