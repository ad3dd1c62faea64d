// Package stamped writes files that a later run may replace, and never replaces any other.
//
// Each file starts with a comment that holds a digest of the rest, so one that has been edited counts as the user's.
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

// maxSize is far above any file of ours, and spares reading a large one of the user's.
const maxSize = 1 << 20

// File is in a format that allows a first line that starts with #.
type File struct {
	Name    string
	Content []byte
}

// Write makes dir if need be, and puts the files there in order, for their owner alone to read.
// On Windows they have the permissions of dir instead.
// If a file that it did not write is in the way of any, it writes none.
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
			return fmt.Errorf("%s is not as klink demo wrote it, so it stays: move it away, or choose another directory", path)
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
	return fmt.Appendf(nil, "# Written by klink demo, whose next run replaces it unless edited. %x\n%s", digest[:4], content)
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

// replace makes the file appear whole, and with mode 0600 whatever the old one had.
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
