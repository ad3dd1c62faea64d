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
	// maxStoreSize is about fifty times the size of a bundle of all the public CAs. A directory counts as one store.
	maxStoreSize = 16 << 20
	// maxMembers is about thirty times the number of files in a system's directory of CAs.
	maxMembers = 10_000
)

const errTooLarge = limited.TooLargeError(maxStoreSize)

// origin is a Source together with the Config field that it came from.
type origin struct {
	Source
	// field is the name of the Config field, and noun is what messages call the store.
	field, noun string
	// absolute is the absolute path, which stays valid if the program changes its working directory.
	// It is empty for inline content.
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
		err = fmt.Errorf("the %s has a password but no store: give its path or its content", noun)
		return o, &SourceError{Field: field, Err: err}
	case source.Path != "":
		o.absolute, err = filepath.Abs(source.Path)
	}
	if err != nil {
		return o, o.sourceError(err)
	}
	return o, nil
}

// file is a snapshot of an origin. If the origin is a directory, it is a snapshot of the file in it that member names.
type file struct {
	*origin
	member string
	info   fs.FileInfo // nil for inline content, and if the file cannot be found
	data   []byte
	err    error
}

// stat returns the file's metadata. It resolves symbolic links, so it notices when a link anywhere in the path has been
// replaced.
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

// read returns the content, or errTooLarge if it has more than room bytes.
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
