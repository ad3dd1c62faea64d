// Package store reads keytabs and ticket caches. It replaces gokrb5's readers, which panic on a short cache, trust its
// lengths, and quote a damaged keytab in their error.
package store

import (
	"slices"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/types"
)

// MaxSize limits a keytab or a ticket cache. It is room for over 200 of the largest tickets that
// Active Directory issues.
const MaxSize = 16 << 20

const ticketGranter = "krbtgt"

// Principal is a name in a realm.
type Principal struct {
	Name  []string
	Realm string
}

// ParsePrincipal reads name/instance@REALM. The realm may be missing.
func ParsePrincipal(text string) Principal {
	var realm string
	if at := strings.LastIndexByte(text, '@'); at >= 0 && !strings.HasSuffix(text[:at], `\`) {
		text, realm = text[:at], text[at+1:]
	}
	return Principal{strings.Split(strings.ReplaceAll(text, `\@`, "@"), "/"), realm}
}

// Granter returns krbtgt/goodAt@issuer, the principal of a ticket-granting service. The realm issuer issues its
// tickets, and the KDC of the realm goodAt accepts them. The two realms may be the same.
func Granter(issuer, goodAt string) Principal {
	return Principal{[]string{ticketGranter, goodAt}, issuer}
}

// IsGranter reports whether p is a ticket-granting service.
func (p Principal) IsGranter() bool { return len(p.Name) == 2 && p.Name[0] == ticketGranter }

func (p Principal) String() string {
	return strings.TrimSuffix(strings.Join(p.Name, "/")+"@"+p.Realm, "@")
}

// Matches reports whether other is the same principal as p. If p has no realm, any realm matches.
func (p Principal) Matches(other Principal) bool {
	return slices.Equal(p.Name, other.Name) && (p.Realm == "" || p.Realm == other.Realm)
}

// Ticket is a Kerberos ticket, with the session key and the other fields that its client knows.
type Ticket struct {
	Client, Server Principal
	SessionKey     types.EncryptionKey
	End            time.Time
	// Encoded is the ticket as it is sent to the server.
	Encoded []byte
}
