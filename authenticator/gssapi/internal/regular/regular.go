// Package regular reads files that cannot hold a login up: no pipe, no device, nothing huge.
package regular

import (
	"fmt"
	"io"
	"os"
)

// ReadFile returns all of a file of at most limit bytes, a whole number of MiB. Its errors name the file.
func ReadFile(path string, limit int) ([]byte, error) {
	if path == os.DevNull {
		return nil, nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("%s is larger than %d MiB, which is the limit", path, limit>>20)
	}
	return data, err
}
