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

// WithServerMechanism has build make the mechanism where sasl.enabled.mechanisms lists name, in any letter case. It is
// for [LoadServer], and may replace PLAIN or SCRAM. Errors and reloads are as for [WithMechanism].
//
// The login module that build sees is that of NAME.sasl.jaas.config, with the name in lower case, or else that of
// sasl.jaas.config. It is an error if build leaves an option of the module unread, or a
// sasl.server.callback.handler.class.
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

// serverLogins follows each mechanism by itself, so that a broken one cannot keep the removed users of another.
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
		followed := follow(l, func(l *loader) authenticator.ServerMechanism { return l.serverMechanism(name) })
		if l.err == nil {
			logins = append(logins, serverLogin{followed.part.Name(), func() *serverFollower { return followed }})
		}
	}
	return logins
}

func (l *loader) knownServerMechanisms() string {
	return strings.Join(slices.Sorted(maps.Keys(l.source.chosen.serverMechanisms)), ", ")
}

func (l *loader) serverMechanism(name string) authenticator.ServerMechanism {
	build := l.source.chosen.serverMechanisms[name]
	if build == nil {
		l.refuseServerMechanism(name)
		return nil
	}
	prefix := strings.ToLower(name) + "."
	l.login, l.loginKey = nil, l.pick(prefix+jaasKey, jaasKey)
	l.refuseVariablesInModule()
	mechanism, err := build(l)
	// A class that would have checked the passwords explains why there are none, so it is reported first.
	for _, key := range []string{prefix + serverHandlerKey, serverHandlerKey} {
		if l.written(key) != "" && !l.asked.keys[key] {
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

// refuseVariablesInModule keeps the text of a variable, which others can guess, from serving as a password.
func (l *loader) refuseVariablesInModule() {
	l.loginModule()
	switch e := l.entries[l.loginKey]; {
	case e == nil:
	case e.unresolved > 0:
		l.failf(jaasKey, "has a reference for which no config provider gives a value")
	case wholeVariable.MatchString(trim(e.original)) || innerVariable.MatchString(e.original):
		l.failf(jaasKey, "%s", expandAdvice)
	case e.ambiguous:
		l.warnAt(place{file: e.file, line: e.line}, "%s", l.dialect.ambiguity(place{key: e.key}))
	}
}

// refuseUnreadOptions names no option: after a stray quote, a name may be the rest of a password.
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

type serverFollower = follower[authenticator.ServerMechanism]

// serverLogin is a mechanism whose settings are read again for each login.
type serverLogin struct {
	name string
	// follower is a function so that fmt cannot print the settings.
	follower func() *serverFollower
}

func (s serverLogin) Name() string { return s.name }

func (s serverLogin) Start(ctx context.Context, link authenticator.Link) (authenticator.ServerExchange, error) {
	mechanism, _, stale := s.follower().current()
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
