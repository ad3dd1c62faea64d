// Package stamped writes files that a later run may replace, and never replaces any other file.
//
// Each file starts with a comment that holds a digest of the rest. If the digest does not match, the user has edited
// the file, and it is not replaced.
package stamped

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// maxSize is far larger than any file that the demo writes. A larger file is the user's, and is not read.
const maxSize = 1 << 20

// File is a file to write. Its format must allow a first line that starts with #.
type File struct {
	Name    string
	Content []byte
}

// Write creates dir if necessary, and writes the files into it in order. Only their owner can read them, except on
// Windows, where they inherit the permissions of dir. If any file would replace one that Write did not write, or one
// that has been edited, Write writes nothing.
func Write(dir string, files []File) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for _, file := range files {
		path := filepath.Join(dir, file.Name)
		free, err := replaceable(path)
		if err != nil {
			return err
		}
		if !free {
			return fmt.Errorf("%s is not as klink demo wrote it, so it was not replaced: "+
				"move it away, or choose another directory", path)
		}
	}
	for _, file := range files {
		if err := replace(filepath.Join(dir, file.Name), stamp(file.Content)); err != nil {
			return err
		}
	}
	return nil
}

func stamp(content []byte) []byte {
	digest := sha256.Sum256(content)
	return fmt.Appendf(nil, "# Written by klink demo, whose next run replaces it unless edited. %x\n%s",
		digest[:4], content)
}

func replaceable(path string) (bool, error) {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxSize {
		return false, err
	}
	found, err := os.ReadFile(path)
	_, content, _ := bytes.Cut(found, []byte("\n"))
	return bytes.Equal(found, stamp(content)), err
}

// replace writes the file atomically. Its mode is 0600, whatever mode the old file had.
func replace(path string, content []byte) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".klink-")
	if err != nil {
		return err
	}
	_, err = temp.Write(content)
	if err = errors.Join(err, temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(temp.Name()))
	}
	return nil
}
