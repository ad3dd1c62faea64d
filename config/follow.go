package config

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
)

// credentials are asked for at each login.
type credentials = func(context.Context) (user, password string, err error)

// withPassword builds a mechanism on the settings' user and password. Where a provider takes either from a
// file, each login reads that again.
func withPassword(s Settings, build func(credentials) authenticator.Mechanism) (authenticator.Mechanism, error) {
	l := s.loader
	earlier := len(l.providers.Origins())
	user, password, err := userAndPassword(s)
	if err != nil {
		return nil, err
	}
	origins := l.providers.Origins()[earlier:]
	if !worthFollowing(origins) {
		return build(func(context.Context) (string, string, error) { return user, password, nil }), nil
	}
	f := &follower{reload: l.loginReloader(), references: len(origins), user: user, password: password}
	return advised{build(f.current), f.advice}, nil
}

// worthFollowing turns down a pipe, whose second read finds nothing or waits for ever.
func worthFollowing(origins []string) bool {
	files := slices.DeleteFunc(slices.Clone(origins), func(path string) bool { return path == "" })
	return len(files) > 0 && !slices.ContainsFunc(files, func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || !info.Mode().IsRegular()
	})
}

// loginReloader returns a maker of loaders for the login's settings, with their references as they were written.
func (l *loader) loginReloader() func() *loader {
	var kept []entry
	for _, e := range l.ordered {
		if slices.Contains([]string{jaasKey, "sasl.username", "sasl.password"}, e.key) || strings.HasPrefix(e.key, "config.providers") {
			kept = append(kept, entry{place: e.place, value: e.original, override: e.override})
		}
	}
	dialect, module, isInline := l.dialect, *l.loginModule(), l.get(jaasKey) != ""
	return func() *loader {
		given := make([]*entry, len(kept))
		for i, e := range kept {
			given[i] = &e
		}
		again := newLoader(dialect, given, options{})
		if !isInline { // A JAAS file has no references.
			again.login = &loginModule{Module: module.Module, place: module.place, used: map[string]bool{}}
		}
		return again
	}
}

// follower keeps the last good credentials, for while their file is being replaced or once it has been removed.
type follower struct {
	reload     func() *loader
	references int

	mu             sync.Mutex
	user, password string
	failure        error
}

func (f *follower) current(context.Context) (user, password string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	l := f.reload()
	user, password, err = userAndPassword(Settings{l})
	switch {
	case l.err != nil:
		f.failure = linkerr.From(l.err, linkerr.Config).Err
	case err != nil:
		f.failure = linkerr.From(err, linkerr.Config).Err
	case len(l.providers.Origins()) < f.references: // The reference itself would go out as the password.
		f.failure = errors.New("a reference to a provider no longer has a value")
	default:
		f.user, f.password, f.failure = user, password, nil
	}
	return f.user, f.password, nil
}

func (f *follower) advice() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failure == nil {
		return ""
	}
	return "the last good credentials were sent, since they cannot be read again: " + f.failure.Error()
}
