// Package store reads keytabs and ticket caches. It stands in for gokrb5's readers, which panic on a short
// cache, trust its lengths, and quote a damaged keytab in their error.
package store

import (
	"slices"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/types"
)

// MaxSize is some two hundred of the largest tickets that Active Directory issues.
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

// Granter is the service of one realm whose tickets are good at the KDC of another, or the same.
func Granter(issuer, goodAt string) Principal {
	return Principal{[]string{ticketGranter, goodAt}, issuer}
}

// IsGranter reports whether tickets for p are shown to a KDC.
func (p Principal) IsGranter() bool { return len(p.Name) == 2 && p.Name[0] == ticketGranter }

func (p Principal) String() string {
	return strings.TrimSuffix(strings.Join(p.Name, "/")+"@"+p.Realm, "@")
}

// Matches reports whether other is p, in any realm if p has none.
func (p Principal) Matches(other Principal) bool {
	return slices.Equal(p.Name, other.Name) && (p.Realm == "" || p.Realm == other.Realm)
}

// Ticket is a ticket with what its holder knows of it.
type Ticket struct {
	Client, Server Principal
	SessionKey     types.EncryptionKey
	End            time.Time
	// Encoded is the ticket as the server gets it.
	Encoded []byte
}
