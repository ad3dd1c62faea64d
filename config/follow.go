package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/klink/klink/internal/rotation"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/observe"
)

// inputs are the settings that one part of a Config was built from, such as its mechanism or its trust store.
type inputs struct {
	// keys has each key that the build asked for, set or not. It is true if the references in the key's value
	// were replaced, and false if the build only looked at the value as written.
	keys map[string]bool
	// login is set if the build read the login module.
	login bool
	// all is set if the build looked through all the entries, so that any edit counts as a change.
	all bool
}

// record runs build, and returns the settings that it read.
func record[T any](l *loader, build func(*loader) T) (T, inputs) {
	l.asked = inputs{keys: map[string]bool{}}
	part := build(l)
	read := l.asked
	l.asked = inputs{keys: map[string]bool{}}
	return part, read
}

// snapshot is the state of some inputs at one moment.
type snapshot struct {
	revision uint64
	// set has the keys that have a value, and the number of references in each that were left as written.
	set map[string]int
	// levels has the level of each key that has a value.
	levels map[string]int
	// locations has the values that are a path or a URL.
	locations map[string]string
	// files are the files of providers, and the JAAS file, that the values came from.
	files []string
}

func (in inputs) snapshot(l *loader) snapshot {
	state := snapshot{set: map[string]int{}, levels: map[string]int{}, locations: map[string]string{}}
	var values []string
	for _, key := range slices.Sorted(maps.Keys(in.keys)) {
		e := l.entries[key]
		if e == nil {
			continue
		}
		value := trim(e.original)
		if in.keys[key] {
			value = l.get(key)
			state.files = append(state.files, e.files...)
		}
		if values = append(values, key, value); value != "" {
			state.set[key], state.levels[key] = e.unresolved, e.level
		}
		if strings.HasSuffix(key, ".location") || strings.HasSuffix(key, ".url") {
			state.locations[key] = value
		}
	}
	if in.login && l.source.chosen.jaasFile != "" && l.get(jaasKey) == "" {
		module := l.loginModule()
		state.files = append(state.files, l.source.chosen.jaasFile)
		values = append(values, module.Name)
		for _, name := range slices.Sorted(maps.Keys(module.Options)) {
			values = append(values, name, module.Options[name])
		}
	}
	if in.all {
		for _, e := range l.ordered {
			values = append(values, e.key, e.original)
		}
	}
	state.revision = rotation.Revision(values...)
	return state
}

// checkWhole returns an error if l looks like a half-written version of the settings that had this snapshot.
func (before snapshot) checkWhole(l *loader, now snapshot) error {
	for _, key := range slices.Sorted(maps.Keys(before.set)) {
		// A missing trust store, for one, would leave the system's CAs trusted.
		if l.written(key) == "" {
			return l.errorf(key, "no longer has a value")
		}
		// A producer, for one, would log in as the worker.
		if l.entries[key].level < before.levels[key] {
			return l.errorf(key, "is no longer set under the prefix that it had")
		}
	}
	for _, key := range slices.Sorted(maps.Keys(now.set)) {
		// The reference itself would be used as the secret.
		if now.set[key] > before.set[key] {
			return l.errorf(key, "a reference to a provider no longer has a value")
		}
		// The start of a URL may name another host, and the start of a path a directory with other CAs.
		if was, is := before.locations[key], now.locations[key]; was != is && strings.HasPrefix(was, is) {
			return l.errorf(key, "is only the start of its last value")
		}
	}
	return nil
}

// follower builds one part of a Config again when the settings behind it change. It keeps the last good part
// while those cannot be used, as when a file is being written or has been removed.
type follower[T any] struct {
	source *source
	build  func(*loader) T
	// canChange is set if any input comes from a file, and none from a pipe.
	canChange bool

	mu      sync.Mutex
	part    T
	inputs  inputs
	last    snapshot
	failure error
	reloads observe.Reloads
}

// follow builds a part. As in any build, a failure is left in l.err.
func follow[T any](l *loader, build func(*loader) T) *follower[T] {
	f := &follower[T]{source: l.source, build: build}
	f.part, f.inputs = record(l, build)
	f.last = f.inputs.snapshot(l)
	hasPipe := slices.ContainsFunc(f.last.files, func(path string) bool { return !isRegular(path) })
	f.canChange = !hasPipe && (l.source.path != "" || len(f.last.files) > 0)
	return f
}

// current reads the files. It returns the last good part, its revision, and why the files cannot be used now.
func (f *follower[T]) current() (part T, revision uint64, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.canChange {
		before := f.failure
		if f.failure = f.update(); f.failure != nil {
			f.failure = linkerr.From(f.failure, linkerr.Config).Err
		}
		f.source.noteFailure(before, f.failure)
		f.reloads = f.reloads.After(f.failure)
	}
	return f.part, f.last.revision, f.failure
}

// cached is [follower.current] without reading the files.
func (f *follower[T]) cached() (part T, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.part, f.failure
}

// counts reads the files, and tells whether they can be used.
func (f *follower[T]) counts() observe.Reloads {
	_, _, _ = f.current() // It counts its own failure.
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.reloads
}

func (f *follower[T]) update() error {
	l, err := f.source.reload()
	if err != nil {
		return err
	}
	// The part is kept while its inputs are the same, since it may cache SCRAM keys or a token.
	if now := f.inputs.snapshot(l); l.err != nil || now.revision == f.last.revision {
		return l.err
	}
	// A new loader is needed, because the snapshot has marked keys as used that this build may have to refuse.
	if l, err = f.source.reload(); err != nil {
		return err
	}
	part, read := record(l, f.build)
	now := read.snapshot(l)
	if err := cmp.Or(l.err, f.last.checkWhole(l, now), f.source.checkCluster(l)); err != nil {
		return err
	}
	f.part, f.inputs, f.last = part, read, now
	return nil
}
