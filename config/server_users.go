package config

import (
	"context"
	"strings"
	"sync"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/authenticator/scram"
)

const (
	userOption = "user_"
	// maxUsers bounds the wait after an edit, when SCRAM derives the keys of every user at a few milliseconds each.
	maxUsers = 1000
)

func plainServer(l *loader) (authenticator.ServerMechanism, error) {
	passwords, err := l.users("PLAIN")
	return plain.Server(plain.Users(passwords)), err
}

func scramServer(hash scram.Hash) serverBuilder {
	return func(l *loader) (authenticator.ServerMechanism, error) {
		passwords, err := l.users(string(hash))
		// The first login derives the keys of all users. The builder must not: while an edit is broken, it runs
		// at each login.
		users := sync.OnceValue(func() func(context.Context, string) (scram.Credential, bool, error) {
			return scram.Users(hash, passwords)
		})
		return scram.Server(hash, func(ctx context.Context, user string) (scram.Credential, bool, error) {
			return users()(ctx, user)
		}), err
	}
}

// users returns the passwords in the login module, by user name.
func (l *loader) users(mechanism string) (map[string]string, error) {
	module := l.loginModule()
	if module.Name == "" {
		return nil, l.errorf(jaasKey,
			`is not set, nor is %s, so %s has no users: write %s required user_NAME="password";`,
			jaasKey, mechanism, kafkaSecurity+"plain.PlainLoginModule")
	}
	if err := l.checkPasswordModule(); err != nil {
		return nil, err
	}
	passwords, empty := map[string]string{}, 0
	for name := range module.Options {
		if user, isUser := strings.CutPrefix(name, userOption); isUser {
			if passwords[user] = module.option(name); passwords[user] == "" {
				empty++
			}
		}
	}
	switch {
	case len(passwords) > maxUsers:
		return nil, l.errorf(jaasKey, "has %d users, and the limit is %d", len(passwords), maxUsers)
	case len(passwords) == 0: // As an error, it would keep the last user from being removed.
		l.warnf(jaasKey, `has no option user_NAME="password", so nobody can log in with %s`, mechanism)
	case empty > 0:
		l.warnf(jaasKey, "%d of its users have an empty password, and cannot log in with %s", empty, mechanism)
	}
	return passwords, nil
}
