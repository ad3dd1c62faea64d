// Package limited reads all of a file or a stream, up to a limit.
package limited

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// TooLargeError says that the input exceeds a limit. Its value is the limit in bytes, and its message shows whole MiB.
type TooLargeError int

func (limit TooLargeError) Error() string {
	return fmt.Sprintf("it is larger than %d MiB, which is the limit", limit>>20)
}

var errNotRegular = errors.New("it is not a regular file")

// Read returns all of r, unless that is more than limit bytes.
func Read(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	switch {
	case len(data) > limit:
		return nil, TooLargeError(limit)
	case err != nil:
		return nil, err
	}
	return data, nil
}

// ReadFile is [Read] for a file, which may be a pipe. Its errors name the file.
func ReadFile(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := Read(file, limit)
	if errors.Is(err, TooLargeError(limit)) {
		err = &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return data, err
}

// ReadRegular is like [ReadFile], but refuses pipes and devices, which may never end and cannot be read again. The null
// device counts as an empty file.
func ReadRegular(path string, limit int) ([]byte, error) {
	if path == os.DevNull {
		return nil, nil
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "read", Path: path, Err: errNotRegular}
	}
	return ReadFile(path, limit)
}

// WithoutPath removes the path from a file error. It is for a message that already names the file, or must not name it.
func WithoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}
