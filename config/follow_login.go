package config

import (
	"context"
	"strings"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/observe"
)

// followMechanism returns the mechanism of the settings. If they come from files, each login reads those again.
func (l *loader) followMechanism() authenticator.Mechanism {
	var name string
	protocol := l.get(protocolKey)
	login := follow(l, func(l *loader) authenticator.Mechanism {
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
	return followedLogin{name, func() *follower[authenticator.Mechanism] { return login }}
}

type followedLogin struct {
	name string
	// follower is a function so that fmt cannot print the settings.
	follower func() *follower[authenticator.Mechanism]
}

func (f followedLogin) Name() string { return f.name }

func (f followedLogin) Start(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
	mechanism, _, _ := f.follower().current() // Advice reports the error, if the last good mechanism is refused.
	return mechanism.Start(ctx, link)
}

func (f followedLogin) Revision(ctx context.Context) uint64 {
	mechanism, revision, _ := f.follower().current()
	if inner, ok := mechanism.(authenticator.Rotating); ok {
		return revision ^ inner.Revision(ctx)
	}
	return revision
}

func (f followedLogin) Reloads() observe.Reloads { return f.follower().counts() }

func (f followedLogin) Advice() string {
	mechanism, err := f.follower().cached()
	if err == nil {
		return joinAdvice(mechanism, "")
	}
	return joinAdvice(mechanism, "the last good credentials were sent, since they cannot be read again: "+err.Error())
}
