package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/klink/klink"
	"github.com/klink/klink/config/internal/keys"
	"github.com/klink/klink/linkerr"
)

const protocolKey = "security.protocol"

var usualLoginOptions = strings.Fields(`username password tokenauth clientId clientSecret scope
	serviceName principal keyTab useKeyTab storeKey useTicketCache ticketCache debug`)

// reviewUnused warns of the security settings that had no effect.
func (l *loader) reviewUnused(config klink.Config) {
	for _, e := range l.ordered {
		if len(l.warnings) > maxWarnings {
			return
		}
		if e.used {
			continue
		}
		if nearest := keys.Suggest(e.key); nearest != "" {
			l.warnAt(e.withoutValue(), "is not a known key, and is ignored: the nearest is %s", nearest)
		} else if keys.Security(e.key) && trim(e.value) != "" {
			l.warnAt(e.position, "is unused: %s", l.whyUnused(e, config))
		}
	}
	if l.login != nil {
		l.reviewLoginOptions(config.SASL.Name())
	}
}

// reviewLoginOptions warns of unused JAAS options. It names only the well-known ones, and counts the others, because
// after a stray quote a name may be the rest of a password.
func (l *loader) reviewLoginOptions(mechanism string) {
	others := 0
	for _, name := range slices.Sorted(maps.Keys(l.login.Options)) {
		switch {
		case l.login.used[name]:
		case indexFold(usualLoginOptions, name) >= 0:
			l.warnf(jaasKey, "the option %s is unused by %s", name, mechanism)
		default:
			others++
		}
	}
	if others > 0 {
		l.warnf(jaasKey, "%s does not know %d of its options: check their spelling, and the quotes around values",
			mechanism, others)
	}
}

func (l *loader) whyUnused(e *entry, config klink.Config) string {
	forLogin := strings.Contains(e.key, "sasl.") || strings.HasPrefix(e.key, "https.")
	switch {
	case e.replacedBy != "":
		return e.replacedBy + " is set too, and wins"
	case forLogin && config.SASL != nil:
		return "the mechanism " + config.SASL.Name() + " does not read it"
	case !forLogin && config.TLS != nil:
		return "it goes with a setting that is not in use"
	case l.get(protocolKey) == "":
		return protocolKey + " is not set, so links are PLAINTEXT"
	}
	return protocolKey + " is " + config.Protocol()
}

// withMisspelling adds a misspelt key to the hint of a failure, which it often explains. A failed load returns no
// warnings, so the user would not see the key otherwise.
func (l *loader) withMisspelling(err error) error {
	for _, e := range l.ordered {
		if nearest := keys.Suggest(e.key); nearest != "" && !e.used && l.entries[nearest] == nil {
			failure := linkerr.From(err, linkerr.Config)
			failure.Hint += fmt.Sprintf("; %s is not a known key: the nearest is %s", e.withoutValue(), nearest)
			return failure
		}
	}
	return err
}
