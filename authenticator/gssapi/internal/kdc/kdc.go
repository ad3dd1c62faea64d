// Package kdc gets tickets from a KDC (RFC 4120) with gokrb5's messages and ciphers. It replaces gokrb5's client, which
// takes no context, keeps goroutines running, and allocates whatever length a peer announces.
package kdc

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/klink/klink/authenticator/gssapi/internal/krb5conf"
	"github.com/klink/klink/authenticator/gssapi/internal/store"
	"github.com/klink/klink/linkerr"
)

const (
	// requestedLifetime is MIT's default. The KDC shortens it to its own limit.
	requestedLifetime = 24 * time.Hour
	// maxSkew is the clock skew that KDCs and brokers allow by default.
	maxSkew = 5 * time.Minute
)

// Client gets tickets from KDCs. It is not safe for concurrent use.
type Client struct {
	config   *krb5conf.Config
	lastGood map[string]route
}

// New returns a client for the realms in config.
func New(config *krb5conf.Config) *Client { return &Client{config, map[string]route{}} }

func wireName(p store.Principal) types.PrincipalName {
	if p.IsGranter() {
		return types.PrincipalName{NameType: nametype.KRB_NT_SRV_INST, NameString: p.Name}
	}
	return types.PrincipalName{NameType: nametype.KRB_NT_PRINCIPAL, NameString: p.Name}
}

func newRequest(kind int, server store.Principal, keyTypes []int32) messages.KDCReqFields {
	var nonce [4]byte
	_, _ = rand.Read(nonce[:]) // It never fails.
	return messages.KDCReqFields{PVNO: iana.PVNO, MsgType: kind, ReqBody: messages.KDCReqBody{
		KDCOptions: types.NewKrbFlags(),
		Realm:      server.Realm,
		SName:      wireName(server),
		Till:       time.Now().UTC().Add(requestedLifetime),
		Nonce:      int(binary.BigEndian.Uint32(nonce[:]) >> 1),
		EType:      keyTypes,
	}}
}

var errWrongKey = errors.New("the KDC's reply does not decrypt")

// open decrypts a reply, and checks that it answers the request (RFC 4120, 3.1.5).
func open(
	reply messages.KDCRepFields, request messages.KDCReqBody, key types.EncryptionKey, usage uint32,
) (store.Ticket, error) {
	cipher, err := crypto.GetEtype(key.KeyType)
	// gokrb5 panics on a ciphertext that is shorter than its confounder and checksum.
	if err != nil || len(reply.EncPart.Cipher) < cipher.GetConfounderByteSize()+cipher.GetHMACBitLength()/8 {
		return store.Ticket{}, errWrongKey
	}
	plain, err := crypto.DecryptEncPart(reply.EncPart, key, usage)
	if err != nil {
		return store.Ticket{}, errWrongKey
	}
	var part messages.EncKDCRepPart
	if err := part.Unmarshal(plain); err != nil {
		return store.Ticket{}, errUnreadable
	}
	ticket := store.Ticket{
		Client:     store.Principal{Name: reply.CName.NameString, Realm: reply.CRealm},
		Server:     store.Principal{Name: part.SName.NameString, Realm: part.SRealm},
		SessionKey: part.Key,
		End:        part.EndTime,
	}
	// A ticket-granting ticket in place of the requested ticket is a referral to another realm.
	sameServer := strings.EqualFold(part.SName.PrincipalNameString(), request.SName.PrincipalNameString())
	sameRealm := strings.EqualFold(part.SRealm, request.Realm)
	if part.Nonce != request.Nonce || !sameRealm || !sameServer && !ticket.Server.IsGranter() {
		return store.Ticket{}, Hinted(linkerr.CredentialsUnavailable, hintNotKDC,
			"the KDC's reply answers another request")
	}
	issued := part.AuthTime
	if !part.StartTime.IsZero() {
		issued = part.StartTime
	}
	if time.Since(issued).Abs() > maxSkew {
		return store.Ticket{}, skewed(issued)
	}
	ticket.Encoded, err = reply.Ticket.Marshal()
	return ticket, err
}

// Present returns the AP-REQ message, which gives a ticket to its server and proves that we have the session key.
func Present(
	ticket store.Ticket, checksum types.Checksum, subkey types.EncryptionKey,
) (message []byte, sequence uint64, err error) {
	var decoded messages.Ticket
	if decoded.Unmarshal(ticket.Encoded) != nil || len(decoded.SName.NameString) == 0 {
		return nil, 0, Hinted(linkerr.CredentialsUnavailable, "get a new ticket",
			"the ticket for %s is damaged", ticket.Server)
	}
	proof, err := types.NewAuthenticator(ticket.Client.Realm, wireName(ticket.Client))
	if err != nil {
		return nil, 0, err
	}
	proof.Cksum, proof.SubKey = checksum, subkey
	request, err := messages.NewAPReq(decoded, ticket.SessionKey, proof)
	if err != nil {
		return nil, 0, unusableKey(ticket)
	}
	message, err = request.Marshal()
	return message, uint64(proof.SeqNumber), err
}
