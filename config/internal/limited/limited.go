// Package limited reads settings up to their size limit.
package limited

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// MaxSize leaves room for a whole CA bundle written inline.
const MaxSize = 1 << 20

// ErrTooLarge is the error past MaxSize.
var ErrTooLarge = errors.New("larger than 1 MiB, the limit for settings")

// Read returns all of r.
func Read(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if len(data) > MaxSize {
		return nil, ErrTooLarge
	}
	return data, err
}

// ReadFile returns all of a file. Its errors name the file.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := Read(file)
	if errors.Is(err, ErrTooLarge) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, err
}
