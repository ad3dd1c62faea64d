package config

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/saslsession/backend"
	"github.com/klink/klink/linkerr"
)

const (
	enabledMechanismsKey = "sasl.enabled.mechanisms"
	serverHandlerKey     = "sasl.server.callback.handler.class"
)

type serverBuilder func(*loader) (authenticator.ServerMechanism, error)

// WithServerMechanism adds a SASL mechanism to [LoadServer]. If sasl.enabled.mechanisms lists name, in any letter case,
// then build makes the mechanism. It may replace PLAIN or SCRAM. Errors and reloads work as in [WithMechanism].
//
// build sees the login module in NAME.sasl.jaas.config, where NAME is the name in lower case. If that is not set, it
// sees the module in sasl.jaas.config. The load fails if build does not read an option of the module, or a
// sasl.server.callback.handler.class that is set.
func WithServerMechanism(name string, build func(Settings) (authenticator.ServerMechanism, error)) Option {
	return func(o *options) {
		o.serverMechanisms[mechanismKey(name)] = func(l *loader) (authenticator.ServerMechanism, error) {
			if build == nil {
				return nil, errors.New("WithServerMechanism was given no builder")
			}
			return build(Settings{l})
		}
	}
}

// serverLogins gives each mechanism its own reloader. Otherwise an error in one mechanism's settings would keep a user
// valid who was removed from another mechanism.
func (l *loader) serverLogins() []serverLogin {
	names := list(mechanismKey(l.get(enabledMechanismsKey)))
	if len(names) == 0 {
		l.failf(enabledMechanismsKey, "is not set: list one or more of %s", l.knownServerMechanisms())
	}
	var logins []serverLogin
	for i, name := range names {
		if l.err != nil {
			return nil
		}
		if slices.Contains(names[:i], name) {
			continue
		}
		reloadable := newReloader(l, func(l *loader) authenticator.ServerMechanism { return l.serverMechanism(name) })
		if l.err == nil {
			logins = append(logins, serverLogin{reloadable.part.Name(), func() *serverReloader { return reloadable }})
		}
	}
	return logins
}

func (l *loader) knownServerMechanisms() string {
	return strings.Join(slices.Sorted(maps.Keys(l.source.opts.serverMechanisms)), ", ")
}

func (l *loader) serverMechanism(name string) authenticator.ServerMechanism {
	build := l.source.opts.serverMechanisms[name]
	if build == nil {
		l.refuseServerMechanism(name)
		return nil
	}
	prefix := strings.ToLower(name) + "."
	l.login, l.loginKey = nil, l.pick(prefix+jaasKey, jaasKey)
	l.refuseVariablesInModule()
	mechanism, err := build(l)
	// If the settings name a Java class that would check the passwords, that explains why there are no users. So the
	// class is reported before the builder's error.
	for _, key := range []string{prefix + serverHandlerKey, serverHandlerKey} {
		if l.peek(key) != "" && !l.asked.keys[key] {
			l.failf(key, "%s", javaClass)
		}
	}
	switch {
	case err != nil:
		l.fail(l.builderFailure(enabledMechanismsKey, name, err))
	case mechanism == nil || mechanismKey(mechanism.Name()) != name:
		l.failf(enabledMechanismsKey, "the builder given to WithServerMechanism returned no mechanism named %s", name)
	}
	l.refuseUnreadOptions(name)
	return mechanism
}

func (l *loader) refuseServerMechanism(name string) {
	switch name {
	case "OAUTHBEARER":
		l.failf(enabledMechanismsKey, "OAUTHBEARER needs the option oauth.ServerOption() from klink/config/oauth")
	case "GSSAPI":
		l.failf(enabledMechanismsKey, "klink has no server side for GSSAPI")
	default:
		l.failf(enabledMechanismsKey, "may list %s, or a name given to config.WithServerMechanism, with commas between",
			l.knownServerMechanisms())
	}
}

// refuseVariablesInModule fails the load if the login module has a variable that was not expanded. Otherwise the text
// of the variable, which others can guess, would be a valid password.
func (l *loader) refuseVariablesInModule() {
	l.loginModule()
	switch e := l.entries[l.loginKey]; {
	case e == nil:
	case e.unresolved > 0:
		l.failf(jaasKey, "has a reference for which no config provider gives a value")
	case wholeVariable.MatchString(trim(e.original)) || innerVariable.MatchString(e.original):
		l.failf(jaasKey, "%s", expandAdvice)
	case e.ambiguous:
		l.warnAt(position{file: e.file, line: e.line}, "%s", l.dialect.ambiguity(position{key: e.key}))
	}
}

// refuseUnreadOptions fails the load if the builder has left a JAAS option unread. It names no option, because after a
// stray quote a name may be the rest of a password.
func (l *loader) refuseUnreadOptions(mechanism string) {
	module, unread := l.loginModule(), 0
	for name := range module.Options {
		switch {
		case module.used[name]:
		case strings.HasPrefix(name, userOption) && l.loginKey == jaasKey: // Other mechanisms share this module.
		case name == "username":
			l.warnf(jaasKey, "the options username and password are a broker's own login, and add no user")
		case name != "password":
			unread++
		}
	}
	if unread > 0 {
		l.failf(jaasKey, "%s does not know %d of its options: check their spelling, and the quotes around values",
			mechanism, unread)
	}
}

type serverReloader = reloader[authenticator.ServerMechanism]

// serverLogin is a server mechanism whose settings are reloaded for each login.
type serverLogin struct {
	name string
	// reloader is a function so that fmt cannot print the settings, which hold secrets.
	reloader func() *serverReloader
}

func (s serverLogin) Name() string { return s.name }

func (s serverLogin) Start(ctx context.Context, link authenticator.Link) (authenticator.ServerExchange, error) {
	mechanism, _, stale := s.reloader().current()
	exchange, err := mechanism.Start(ctx, link)
	if err != nil || stale == nil {
		return exchange, err
	}
	step := func(ctx context.Context, response []byte) ([]byte, *authenticator.Identity, error) {
		challenge, identity, err := exchange.Step(ctx, response)
		if err == nil {
			return challenge, identity, nil
		}
		failure := backend.Explain(err, linkerr.BadCredentials)
		failure.Hint = "the last good settings are in use, since they cannot be read again: " + stale.Error()
		return challenge, identity, failure
	}
	return authenticator.ServerExchangeFunc(step), nil
}
