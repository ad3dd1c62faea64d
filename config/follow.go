package config

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/klink/klink/linkerr"
)

// loginKeys are the settings that may hold a user or a password.
var loginKeys = []string{jaasKey, "sasl.username", "sasl.password"}

// loginOrigins returns where the references in the login's settings have led.
func (l *loader) loginOrigins() (origins []string) {
	for _, key := range loginKeys {
		if e := l.entries[key]; e != nil {
			origins = append(origins, e.origins...)
		}
	}
	return origins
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
		if slices.Contains(loginKeys, e.key) || strings.HasPrefix(e.key, "config.providers") {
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
	user, password, err = l.userAndPassword()
	switch {
	case l.err != nil:
		f.failure = linkerr.From(l.err, linkerr.Config).Err
	case err != nil:
		f.failure = linkerr.From(err, linkerr.Config).Err
	case len(l.loginOrigins()) < f.references: // The reference itself would go out as the password.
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
