package certs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/klink/klink/internal/limited"
)

const (
	// maxStoreSize is some fifty times a bundle of all the public CAs. A directory counts as one store.
	maxStoreSize = 16 << 20
	// maxMembers is some thirty times a system's directory of CAs.
	maxMembers = 10_000
)

const errTooLarge = limited.TooLargeError(maxStoreSize)

// origin is a Source with its place in the Config.
type origin struct {
	Source
	field, noun string
	// absolute stays right when the program changes its directory. It is empty for inline content.
	absolute       string
	mayBeDirectory bool
}

func newOrigin(field, noun string, source Source) (origin, error) {
	o := origin{Source: source, field: field, noun: noun}
	var err error
	switch {
	case source.hasContentForPath():
		err = errors.New("PEM text is given where a path belongs")
	case !source.isSet() && source.Password != "":
		return o, &SourceError{Field: field, Err: fmt.Errorf("the %s has a password but no store: give its path or its content", noun)}
	case source.Path != "":
		o.absolute, err = filepath.Abs(source.Path)
	}
	if err != nil {
		return o, o.fault(err)
	}
	return o, nil
}

// file is one state of an origin, or of a member of its directory.
type file struct {
	*origin
	member string
	info   fs.FileInfo // nil for inline content, and if the file cannot be found
	data   []byte
	err    error
}

// stat follows symbolic links, and so sees one swapped anywhere on the path.
func (o *origin) stat(member string) file {
	f := file{origin: o, member: member}
	if o.absolute != "" {
		f.info, f.err = os.Stat(f.path())
		f.err = limited.WithoutPath(f.err)
	}
	return f
}

func (f file) path() string { return filepath.Join(f.absolute, f.member) }

// list returns the origin's files, still unread.
func (o *origin) list() []file {
	whole := o.stat("")
	if whole.info == nil || !whole.info.IsDir() || !o.mayBeDirectory {
		return []file{whole}
	}
	names, err := memberNames(o.absolute)
	if err != nil {
		whole.err = limited.WithoutPath(err)
		return []file{whole}
	}
	var members []file
	for _, name := range names {
		if member := o.stat(name); member.info == nil || member.info.Mode().IsRegular() {
			members = append(members, member)
		}
	}
	return members
}

func memberNames(path string) ([]string, error) {
	directory, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer directory.Close()
	names, err := directory.Readdirnames(maxMembers + 1)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case len(names) > maxMembers:
		return nil, fmt.Errorf("it has more than %d files, which is the limit", maxMembers)
	}
	slices.Sort(names)
	return names, nil
}

// read returns the content, unless that is longer than the room left in its store.
func (f file) read(room int) (data []byte, err error) {
	switch {
	case f.err != nil:
		return nil, f.err
	case f.info == nil:
		data, err = limited.Read(bytes.NewReader(f.Content), room)
	default:
		data, err = limited.ReadRegular(f.path(), room)
	}
	if errors.Is(err, limited.TooLargeError(room)) {
		return nil, errTooLarge
	}
	return data, limited.WithoutPath(err)
}
