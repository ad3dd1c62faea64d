package config

import (
	"context"
	"strings"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/observe"
)

// reloadingMechanism returns the mechanism that the settings choose. If they come from files, the mechanism reloads
// those at each login.
func (l *loader) reloadingMechanism() authenticator.Mechanism {
	var name string
	protocol := l.get(protocolKey)
	login := newReloader(l, func(l *loader) authenticator.Mechanism {
		mechanism := l.mechanism()
		switch {
		case l.err != nil:
		case !strings.EqualFold(l.get(protocolKey), protocol): // The new secret may be meant for links with TLS.
			l.failf(protocolKey, "cannot change without a new load")
		case name == "":
			name = mechanism.Name()
		case name != mechanism.Name(): // A link announces its mechanism before it starts a login.
			l.failf(l.pick(mechanismKeys...), "cannot change from %s without a new load", name)
		}
		return mechanism
	})
	if l.err != nil || !login.canChange {
		return login.part
	}
	return reloadingLogin{name, func() *reloader[authenticator.Mechanism] { return login }}
}

// reloadingLogin is a client mechanism whose settings are reloaded for each login.
type reloadingLogin struct {
	name string
	// reloader is a function so that fmt cannot print the settings, which hold secrets.
	reloader func() *reloader[authenticator.Mechanism]
}

func (f reloadingLogin) Name() string { return f.name }

func (f reloadingLogin) Start(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
	// A failed reload does not stop the login. If the peer refuses the last good credentials, Advice reports it.
	mechanism, _, _ := f.reloader().current()
	return mechanism.Start(ctx, link)
}

func (f reloadingLogin) Revision(ctx context.Context) uint64 {
	mechanism, revision, _ := f.reloader().current()
	if inner, ok := mechanism.(authenticator.Rotating); ok {
		return revision ^ inner.Revision(ctx)
	}
	return revision
}

func (f reloadingLogin) Reloads() observe.Reloads { return f.reloader().stats() }

func (f reloadingLogin) Advice() string {
	mechanism, err := f.reloader().cached()
	if err == nil {
		return joinAdvice(mechanism, "")
	}
	return joinAdvice(mechanism, "the last good credentials were sent, since they cannot be read again: "+err.Error())
}
