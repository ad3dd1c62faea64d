package config

import (
	"strings"

	"github.com/klink/klink/internal/socket/route"
	"github.com/klink/klink/selector"
)

const (
	viaKey       = "klink.via"
	connectToKey = "klink.connect.to"
)

func isRouteKey(key string) bool { return key == viaKey || key == connectToKey }

// route reads the two keys that say how to reach a broker.
func (l *loader) route() (via selector.Proxy, connectTo map[string]string) {
	l.reviewRouteKeys()
	via = selector.ProxyURL(l.routeSetting(viaKey))
	if err := route.URL(via).Check(); err != nil {
		l.failf(viaKey, "%w", err)
	}
	for i, pair := range list(l.routeSetting(connectToKey)) {
		if connectTo == nil {
			connectTo = map[string]string{}
		}
		from, to, ok := strings.Cut(pair, "=")
		if !ok {
			l.failf(connectToKey, "entry %d is not HOST:PORT=ADDR:PORT", i+1)
		} else if err := route.AddPair(connectTo, trim(from), trim(to)); err != nil {
			l.failf(connectToKey, "entry %d %w", i+1, err)
		}
	}
	return via, connectTo
}

// routeSetting refuses a route in settings that someone else wrote. A program may have checked or replaced their
// brokers, and a route would send its links somewhere else.
func (l *loader) routeSetting(key string) string {
	value := l.get(key)
	if value != "" && l.source.opts.noProviders {
		l.failf(key, "chooses a route, and this program does not let settings do that")
	}
	return value
}

// reviewRouteKeys warns of a misspelt route key. Such a key is ignored, so links would go directly to the brokers.
func (l *loader) reviewRouteKeys() {
	for _, e := range l.ordered {
		if strings.HasPrefix(strings.ToLower(e.key), "klink.") && !isRouteKey(e.key) {
			l.warnAt(e.withoutValue(), "is not a known key, and is ignored: klink's own are %s and %s",
				viaKey, connectToKey)
		}
	}
}
