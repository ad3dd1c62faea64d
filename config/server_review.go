package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/config/internal/keys"
	"github.com/klink/klink/observe"
)

var unsupportedServer = []unsupported{
	{"ssl.principal.mapping.rules", "klink has no rules for principals: a certificate's is its whole subject",
		[]string{"DEFAULT"}},
	{"principal.builder.class", javaClass, []string{kafkaSecurity + "authenticator.DefaultKafkaPrincipalBuilder"}},
	{"authorizer.class.name", "klink checks who a client is, and not what it may do", nil},
	{"sasl.server.max.receive.size", "klink's limit is Kafka's default, 524288", []string{"524288"}},
}

// outgoingKeys secure the links that a broker opens, and not those that it accepts.
var outgoingKeys = strings.Fields(`security.inter.broker.protocol sasl.mechanism.inter.broker.protocol
	sasl.mechanism.controller.protocol ssl.endpoint.identification.algorithm`)

var listenerKey = regexp.MustCompile(`(?i)^listener[._]name[._]`)

// refuseListenerKeys fails the load on a key with a listener prefix. It must run before the other checks, because such
// a key explains why another key is missing.
func (l *loader) refuseListenerKeys() {
	for _, e := range l.ordered {
		if listenerKey.MatchString(e.key) {
			failure := e.withoutValue().errorf("is not read, since these are the settings of one listener")
			failure.Hint = "remove listener.name.NAME. from the start of the key"
			l.fail(failure)
		}
	}
}

// refuseUnread fails on a key that may be meant to secure the listener, and that nothing has read.
func (l *loader) refuseUnread(protocol string) {
	for _, e := range l.ordered {
		switch {
		case l.err != nil:
			return
		case e.used || trim(e.value) == "":
		case slices.Contains(outgoingKeys, e.key):
			l.warnAt(e.position, "is unused: it is for the links that a broker opens")
		case strings.HasPrefix(e.key, "max.connection"):
			l.warnAt(e.withoutValue(), "is unused: the program sets the limits on links")
		case keys.ServerSecurity(e.key):
			failure := e.withoutValue().errorf("%s", whyUnread(e, protocol))
			failure.Hint = "ignoring it could weaken security: correct the settings, or remove it if you can do without"
			l.fail(failure)
		}
	}
}

func whyUnread(e *entry, protocol string) string {
	meant := keys.SuggestOnServer(e.key)
	forLogin := strings.Contains(e.key, "sasl.") || e.key == reauthKey || e.key == failureDelayKey
	switch {
	case meant != "" && meant != e.key:
		return "is not a known key: the nearest is " + meant
	case forLogin && !strings.HasPrefix(protocol, "SASL"):
		return "is for SASL, and " + protocolKey + " is " + protocol
	case strings.HasPrefix(e.key, "ssl.") && !strings.HasSuffix(protocol, "SSL"):
		return "is for TLS, and " + protocolKey + " is " + protocol
	case e.replacedBy != "":
		return "is not read, since " + e.replacedBy + " is set too"
	case forLogin:
		return "is not read by any mechanism in " + enabledMechanismsKey
	case meant != "":
		return "goes with a setting that is not in use"
	}
	return "is not a setting that klink can honour on a listener"
}

// serverReloads returns a function that reloads all the files of a listener, and reports whether they can be used.
func (l *loader) serverReloads(stores *certs.Stores, logins []serverLogin) func() observe.Reloads {
	parts := []func() observe.Reloads{stores.Reloads}
	reloadable := map[string]bool{}
	if stores != nil {
		for _, key := range slices.Concat(trustKeys, keyKeys, chainKeys, storePasswords) {
			reloadable[key] = true
		}
	}
	for _, login := range logins {
		parts = append(parts, login.reloader().stats)
		for key := range login.reloader().inputs.keys {
			reloadable[key] = true
		}
	}
	parts = append(parts, l.watchRestartKeys(reloadable).stats)
	return func() (sum observe.Reloads) {
		for _, part := range parts {
			counts := part()
			sum.Failed, sum.Failing = sum.Failed+counts.Failed, sum.Failing || counts.Failing
		}
		return sum
	}
}

var storePasswords = []string{keyStorePassword, keyPassword, trustPassword}

// watchRestartKeys returns a reloader for the security keys that are not in reloadable, and so need a restart. It fails
// while one of them differs from the value that was loaded. Without it, an edit such as ssl.client.auth=required would
// seem to have taken effect.
func (l *loader) watchRestartKeys(reloadable map[string]bool) *reloader[struct{}] {
	restartValues := func(l *loader) map[string]string {
		l.asked.all = true
		values := map[string]string{}
		for _, e := range l.ordered {
			if !reloadable[e.key] && keys.ServerSecurity(e.key) {
				values[e.key] = l.get(e.key)
			}
		}
		return values
	}
	loaded := restartValues(l)
	return newReloader(l, func(l *loader) struct{} {
		now := restartValues(l)
		for _, key := range slices.Concat(slices.Sorted(maps.Keys(now)), slices.Sorted(maps.Keys(loaded))) {
			if now[key] != loaded[key] {
				l.fail(l.positionOf(key).withoutValue().errorf("cannot change without a restart"))
				break
			}
		}
		return struct{}{}
	})
}
