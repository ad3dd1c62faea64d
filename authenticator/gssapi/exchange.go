package gssapi

import (
	"context"
	"crypto/rand"
	"encoding/asn1"
	"encoding/binary"
	"slices"

	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/gssapi/internal/kdc"
	"github.com/klink/klink/authenticator/gssapi/internal/krb5conf"
	"github.com/klink/klink/authenticator/gssapi/internal/store"
	"github.com/klink/klink/linkerr"
)

const (
	// requestPrefix is Kerberos's object identifier, and the id of a token with an AP-REQ (RFC 4121, 4.1).
	requestPrefix = "\x06\x09\x2a\x86\x48\x86\xf7\x12\x01\x02\x02" + "\x01\x00"
	// noSecurityLayer is the only SASL security layer that Kafka supports. The server's offer has a 1-byte mask of
	// layers and a 3-byte maximum message size.
	noSecurityLayer = 1
	offerSize       = 4
)

// newExchange sends the ticket, and then answers the server's offer of security layers (RFC 4752, 3.1).
//
// The server signs or encrypts its offer with a subkey. The subkey is new at each login, and only the ticket's server
// can decrypt it. So the offer authenticates the server, without the extra round trip of an AP-REP.
func newExchange(ticket store.Ticket) authenticator.Exchange {
	subkey := newSubkey(ticket.SessionKey)
	var sequence uint64
	opened, askedForOffer := false, false
	step := func(_ context.Context, challenge []byte) (response []byte, done bool, err error) {
		if !opened {
			opened = true
			response, sequence, err = openingToken(ticket, subkey)
			return response, false, err
		}
		// Redpanda answers the ticket with an empty token, and makes its offer after an empty response.
		if len(challenge) == 0 && !askedForOffer {
			askedForOffer = true
			return []byte{}, false, nil
		}
		if err := checkOffer(challenge, subkey, ticket.Server); err != nil {
			return nil, false, err
		}
		response, err = wrap([]byte{noSecurityLayer, 0, 0, 0}, subkey, sequence)
		return response, true, err
	}
	return authenticator.ExchangeFunc(step)
}

// newSubkey always returns an AES key. With an older type such as RC4, wrap tokens would have another format.
func newSubkey(session types.EncryptionKey) types.EncryptionKey {
	subkey := types.EncryptionKey{KeyType: etypeID.AES256_CTS_HMAC_SHA1_96, KeyValue: make([]byte, 32)}
	if slices.Contains(krb5conf.AES, session.KeyType) {
		subkey = types.EncryptionKey{KeyType: session.KeyType, KeyValue: make([]byte, len(session.KeyValue))}
	}
	_, _ = rand.Read(subkey.KeyValue) // It never fails.
	return subkey
}

func openingToken(ticket store.Ticket, subkey types.EncryptionKey) (token []byte, sequence uint64, err error) {
	// The checksum's field carries empty channel bindings and the context's flags (RFC 4121, 4.1.1).
	const bindingsSize = 16
	flags := append(binary.LittleEndian.AppendUint32(nil, bindingsSize), make([]byte, bindingsSize)...)
	flags = binary.LittleEndian.AppendUint32(flags, gssapi.ContextFlagInteg)
	request, sequence, err := kdc.Present(ticket, types.Checksum{CksumType: chksumtype.GSSAPI, Checksum: flags}, subkey)
	if err != nil {
		return nil, 0, err
	}
	token, err = asn1.Marshal(asn1.RawValue{
		Class: asn1.ClassApplication, IsCompound: true, Bytes: append([]byte(requestPrefix), request...),
	})
	return token, sequence, err
}

func checkOffer(challenge []byte, subkey types.EncryptionKey, server store.Principal) error {
	offer, err := unwrap(challenge, subkey)
	if err != nil {
		return linkerr.Errorf(linkerr.ServerUnverified, "the server's answer to the ticket for %s %w", server, err)
	}
	if len(offer) != offerSize || offer[0]&noSecurityLayer == 0 {
		return linkerr.Errorf(linkerr.Protocol,
			"the server does not offer to go without a SASL security layer, as Kafka does")
	}
	return nil
}
