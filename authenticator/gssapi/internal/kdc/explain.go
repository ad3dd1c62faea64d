package kdc

import (
	"errors"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/messages"

	"github.com/klink/klink/authenticator/gssapi/internal/krb5conf"
	"github.com/klink/klink/authenticator/gssapi/internal/store"
	"github.com/klink/klink/linkerr"
)

const (
	hintNotKDC   = "check that the address in krb5.conf is the realm's KDC"
	hintKeyTypes = "give the principal AES keys; if it has only RC4, add rc4-hmac to permitted_enctypes in krb5.conf"
)

// ErrUnknownServer is wrapped by the error for a service principal that the KDC does not know.
var ErrUnknownServer = errors.New("the KDC does not know the service principal")

var errUnreadable = Hinted(linkerr.CredentialsUnavailable, hintNotKDC, "the KDC's reply cannot be read")

// Hinted is [linkerr.Errorf] with a specific hint. The default hints say nothing about Kerberos.
func Hinted(cause linkerr.Cause, hint, format string, args ...any) *linkerr.Error {
	failure := linkerr.Errorf(cause, format, args...)
	failure.Hint = hint
	return failure
}

// explain converts a KDC's refusal to an error with a cause and a hint. It returns other errors unchanged.
func explain(err error, client store.Principal, request messages.KDCReqBody) error {
	refusal, ok := errors.AsType[messages.KRBError](err)
	if !ok {
		return err
	}
	server := store.Principal{Name: request.SName.NameString, Realm: request.Realm}
	switch refusal.ErrorCode {
	case errorcode.KDC_ERR_S_PRINCIPAL_UNKNOWN:
		hint := "dial the broker by the host name in its principal, and check sasl.kerberos.service.name"
		if server.IsGranter() {
			hint = "no trust leads to that realm: check [domain_realm] in krb5.conf"
		}
		return Hinted(linkerr.BadCredentials, hint, "%w %s", ErrUnknownServer, server)
	case errorcode.KDC_ERR_C_PRINCIPAL_UNKNOWN, errorcode.KDC_ERR_WRONG_REALM:
		return Hinted(linkerr.BadCredentials, "check the principal and its realm", "the KDC does not know %s", client)
	case errorcode.KDC_ERR_PREAUTH_FAILED, errorcode.KRB_AP_ERR_BAD_INTEGRITY:
		if len(request.CName.NameString) > 0 { // Only a login names the client.
			return wrongKeytab(client)
		}
	case errorcode.KDC_ERR_CLIENT_REVOKED, errorcode.KDC_ERR_NAME_EXP, errorcode.KDC_ERR_KEY_EXPIRED:
		return Hinted(linkerr.BadCredentials, "have the account unlocked or renewed", "%s is locked or has expired: %s",
			client, errorcode.Lookup(refusal.ErrorCode))
	case errorcode.KDC_ERR_ETYPE_NOSUPP:
		return Hinted(linkerr.BadCredentials, hintKeyTypes, "the KDC has no key type for %s and %s among %s",
			client, server, krb5conf.TypeNames(request.EType...))
	}
	if refusal.ErrorCode == errorcode.KRB_AP_ERR_SKEW || time.Since(refusal.STime).Abs() > maxSkew {
		return skewed(refusal.STime)
	}
	return Hinted(linkerr.CredentialsUnavailable,
		"get a new ticket; if that does not help, the KDC's log has the reason",
		"the KDC refused %s a ticket for %s: %s %.200s",
		client, server, errorcode.Lookup(refusal.ErrorCode), refusal.EText)
}

func wrongKeytab(client store.Principal) error {
	return Hinted(linkerr.BadCredentials,
		"export the keytab again: a new password, or a later export, makes the old keys useless",
		"the keytab's key for %s is not the one that the KDC has", client)
}

func skewed(kdcTime time.Time) error {
	return Hinted(linkerr.CredentialsUnavailable, "synchronise the clocks of this machine, the KDC and the broker",
		"clock skew: this machine and the KDC are %s apart", time.Since(kdcTime).Abs().Round(time.Second))
}

func unusableKey(ticket store.Ticket) error {
	return Hinted(linkerr.BadCredentials, "get a ticket with an AES key: see permitted_enctypes in krb5.conf",
		"the ticket for %s has a session key (%s) that klink cannot use",
		ticket.Server, krb5conf.TypeNames(ticket.SessionKey.KeyType))
}
