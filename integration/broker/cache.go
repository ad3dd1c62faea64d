package broker

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// cached returns a directory in the user's cache. Each value of pinned has its own directory. On first use, fetch
// must create dir, and may use staging for temporary files. The directory is renamed into place only if fetch
// succeeds, so a broken download is never reused.
func cached(name string, pinned []byte, fetch func(staging, dir string) error) (dir string, err error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256(pinned)
	dir = filepath.Join(cache, "klink", fmt.Sprintf("%s-%x", name, digest[:6]))
	if exists(dir) {
		return dir, nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	staging, err := os.MkdirTemp(filepath.Dir(dir), "fetching-")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(staging)) }()

	fetched := filepath.Join(staging, name)
	if err := fetch(staging, fetched); err != nil {
		return "", err
	}
	// Another test binary may have finished first, with the same files.
	if err := os.Rename(fetched, dir); err != nil && !exists(dir) {
		return "", err
	}
	return dir, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
