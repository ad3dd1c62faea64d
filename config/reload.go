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
	// keys has each key that the build asked for, whether it is set or not. The value is true if the build read the key
	// with [loader.get], and false if it only used [loader.peek].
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
	// set has the keys that have a value. It maps each to the number of its references that were left as written.
	set map[string]int
	// priorities has the priority of each key that has a value.
	priorities map[string]int
	// locations has the values that are a path or a URL.
	locations map[string]string
	// files are the files of providers, and the JAAS file, that the values came from.
	files []string
}

func (in inputs) snapshot(l *loader) snapshot {
	state := snapshot{set: map[string]int{}, priorities: map[string]int{}, locations: map[string]string{}}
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
			state.set[key], state.priorities[key] = e.unresolved, e.priority
		}
		if strings.HasSuffix(key, ".location") || strings.HasSuffix(key, ".url") {
			state.locations[key] = value
		}
	}
	if in.login && l.source.opts.jaasFile != "" && l.get(jaasKey) == "" {
		module := l.loginModule()
		state.files = append(state.files, l.source.opts.jaasFile)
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

// checkComplete returns an error if the reloaded settings in l look like a half-written copy of the last good ones.
func (before snapshot) checkComplete(l *loader, now snapshot) error {
	for _, key := range slices.Sorted(maps.Keys(before.set)) {
		// For example, without its trust store a link would trust the system's CAs.
		if l.peek(key) == "" {
			return l.errorf(key, "no longer has a value")
		}
		// For example, a Connect producer would fall back to the worker's key, and log in as the worker.
		if l.entries[key].priority < before.priorities[key] {
			return l.errorf(key, "is no longer set under the prefix that it had")
		}
	}
	for _, key := range slices.Sorted(maps.Keys(now.set)) {
		// The reference itself would be used as the secret.
		if now.set[key] > before.set[key] {
			return l.errorf(key, "a reference to a provider no longer has a value")
		}
		// A URL that is cut short may name another host. A path that is cut short may name a directory with other CAs.
		if was, is := before.locations[key], now.locations[key]; was != is && strings.HasPrefix(was, is) {
			return l.errorf(key, "is only the start of its last value")
		}
	}
	return nil
}

// reloader builds one part of a Config again when its settings change. While the settings cannot be used, it keeps the
// last good part. That happens when a file is being written or has been removed.
type reloader[T any] struct {
	source *source
	build  func(*loader) T
	// canChange is set if any input comes from a file, and none from a pipe.
	canChange bool

	// mu guards the fields below.
	mu      sync.Mutex
	part    T
	inputs  inputs
	last    snapshot
	failure error
	reloads observe.Reloads
}

// newReloader builds a part for the first time. It leaves a failure in l.err.
func newReloader[T any](l *loader, build func(*loader) T) *reloader[T] {
	f := &reloader[T]{source: l.source, build: build}
	f.part, f.inputs = record(l, build)
	f.last = f.inputs.snapshot(l)
	hasPipe := slices.ContainsFunc(f.last.files, func(path string) bool { return !isRegular(path) })
	f.canChange = !hasPipe && (l.source.path != "" || len(f.last.files) > 0)
	return f
}

// current reloads the files. It returns the last good part and its revision. If the files cannot be used now, it also
// returns the reason.
func (f *reloader[T]) current() (part T, revision uint64, err error) {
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

// cached returns the result of the last reload, without reading the files.
func (f *reloader[T]) cached() (part T, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.part, f.failure
}

// stats reloads the files, and reports whether they can be used, and how often they have become unusable.
func (f *reloader[T]) stats() observe.Reloads {
	_, _, _ = f.current() // current records a failure in f.reloads.
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.reloads
}

// update builds the part again if its inputs have changed. The caller holds f.mu.
func (f *reloader[T]) update() error {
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
	if err := cmp.Or(l.err, f.last.checkComplete(l, now), f.source.checkCluster(l)); err != nil {
		return err
	}
	f.part, f.inputs, f.last = part, read, now
	return nil
}
