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
	// timestampGrain is the coarsest resolution of modification times among file systems. A file that is younger than
	// this can change again and keep the same time.
	timestampGrain = 2 * time.Second
	// rereadAfter limits how long a change can go unnoticed if it keeps the file's size and modification time.
	rereadAfter = time.Minute
)

// reloader keeps the last good material of files that are loaded together.
type reloader struct {
	newPlan func(Config) (plan, error)
	// plan was made from config.
	plan
	config Config

	good Material
	// err is why the files cannot be used as they are now.
	err error

	// seen has the metadata of the files at the last read.
	seen []file
	// Until seenUntil, files with the same metadata as seen are not read again.
	seenUntil time.Time
	// lastDigest is the digest of the content at the last read, and goodDigest is that of the content in good.
	lastDigest, goodDigest [sha256.Size]byte
}

// refresh reloads the files if they have changed, and reports whether f.good has changed. The checks go from cheap to
// costly: it compares the metadata, then a digest of the content, and only then parses the files.
func (f *reloader) refresh(config Config, now time.Time) bool {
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
	if slices.ContainsFunc(files, func(one file) bool { return one.mayChangeUnseen(now) }) {
		f.seenUntil = now
	}
	last := f.lastDigest
	f.lastDigest = digest
	switch {
	case err != nil:
		f.err = err
	case digest == f.goodDigest:
		f.err = nil
	case digest != last: // Do not repeat the costly key derivation for content that has just failed.
		var loaded Material
		if loaded, f.err = f.load(files); f.err == nil {
			f.good, f.goodDigest = loaded, digest
			return true
		}
	}
	return false
}

// reconfigure switches to a new config. It keeps the last good material, and makes refresh load the files again.
func (f *reloader) reconfigure(config Config) {
	next, err := f.newPlan(config)
	hadStore := f.good.Roots != nil || len(f.good.Identities) > 0
	if err == nil && len(next.origins) == 0 && hadStore {
		// Without its trust store, a link would trust the system's CAs.
		err = &SourceError{Err: errors.New("a store that was set is no longer set")}
	}
	*f = reloader{newPlan: f.newPlan, plan: next, config: config, good: f.good, err: err}
}

// readAll sets the data and the error of each file, and returns a digest of them all.
func readAll(files []file) (digest [sha256.Size]byte, err error) {
	hash, room := sha256.New(), maxStoreSize
	for i := range files {
		one := &files[i]
		if one.data, one.err = one.read(room); errors.Is(one.err, errTooLarge) {
			return digest, one.sourceError(one.err)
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
		a.info.Size() == b.info.Size() && a.info.Mode() == b.info.Mode() &&
		a.info.ModTime().Equal(b.info.ModTime())
}

// mayChangeUnseen reports whether the next read could differ from the last although the metadata is the same. That is
// so if the read failed, or if the file was modified very recently.
func (f file) mayChangeUnseen(now time.Time) bool {
	failed := f.err != nil && f.member == "" && !errors.Is(f.err, errTooLarge)
	return failed || f.info != nil && now.Sub(f.info.ModTime()).Abs() < timestampGrain
}
