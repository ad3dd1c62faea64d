package certs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

const (
	// timestampGrain is the coarsest among file systems. A file this young can change again and keep its time.
	timestampGrain = 2 * time.Second
	// rereadAfter bounds how long a change goes unseen if it keeps a file's size and time.
	rereadAfter = time.Minute
)

// follower keeps the last good material of files that are loaded together.
type follower struct {
	newPlan func(Config) (plan, error)
	// plan was made from config.
	plan
	config Config

	good Material
	// err is why the files cannot be used as they are now.
	err error

	seen []file
	// seenUntil is how long files that look like seen are taken to be unchanged.
	seenUntil              time.Time
	lastDigest, goodDigest [sha256.Size]byte
}

// refresh reports whether good has changed.
func (f *follower) refresh(config Config, now time.Time) bool {
	if !config.equal(f.config) {
		f.reconfigure(config.clone())
	}
	if len(f.origins) == 0 {
		return false
	}
	var files []file
	for i := range f.origins {
		files = append(files, f.origins[i].list()...)
	}
	if now.Before(f.seenUntil) && slices.EqualFunc(files, f.seen, looksSame) {
		return false
	}
	f.seen, f.seenUntil = slices.Clone(files), now.Add(rereadAfter)
	digest, err := readAll(files)
	if slices.ContainsFunc(files, func(one file) bool { return one.unsettled(now) }) {
		f.seenUntil = now
	}
	last := f.lastDigest
	f.lastDigest = digest
	switch {
	case err != nil:
		f.err = err
	case digest == f.goodDigest:
		f.err = nil
	case digest != last: // Files that failed once are not put through key derivation again.
		var loaded Material
		if loaded, f.err = f.load(files); f.err == nil {
			f.good, f.goodDigest = loaded, digest
			return true
		}
	}
	return false
}

// reconfigure keeps the last good material, and has the next refresh load the files again.
func (f *follower) reconfigure(config Config) {
	next, err := f.newPlan(config)
	hadStore := f.good.Roots != nil || len(f.good.Identities) > 0
	if err == nil && len(next.origins) == 0 && hadStore {
		// Without its trust store, a link would trust the system's CAs.
		err = &SourceError{Err: errors.New("a store that was set is no longer set")}
	}
	*f = follower{newPlan: f.newPlan, plan: next, config: config, good: f.good, err: err}
}

// readAll fills in the files, and returns a digest of them.
func readAll(files []file) (digest [sha256.Size]byte, err error) {
	hash, room := sha256.New(), maxStoreSize
	for i := range files {
		one := &files[i]
		if one.data, one.err = one.read(room); errors.Is(one.err, errTooLarge) {
			return digest, one.fault(one.err)
		}
		if one.member != "" {
			room -= len(one.data)
		}
		hash.Write(fmt.Appendf(nil, "%q %v %d\n", one.member, one.err, len(one.data)))
		hash.Write(one.data)
	}
	return [sha256.Size]byte(hash.Sum(nil)), nil
}

func looksSame(a, b file) bool {
	if a.info == nil || b.info == nil {
		return a.member == b.member && a.info == b.info
	}
	return a.member == b.member && os.SameFile(a.info, b.info) &&
		a.info.Size() == b.info.Size() && a.info.Mode() == b.info.Mode() && a.info.ModTime().Equal(b.info.ModTime())
}

// unsettled reports whether the next read could differ from the last, though the file looks the same.
func (f file) unsettled(now time.Time) bool {
	failed := f.err != nil && f.member == "" && !errors.Is(f.err, errTooLarge)
	return failed || f.info != nil && now.Sub(f.info.ModTime()).Abs() < timestampGrain
}
