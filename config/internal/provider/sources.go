package provider

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/klink/klink/internal/properties"
)

func (s *Set) fromFile(path, key, allowedPaths string) (string, error) {
	path, err := allowed(path, allowedPaths)
	if err != nil {
		return "", err
	}
	data, err := s.readFile(path, properties.MaxSize)
	if err != nil {
		return "", err
	}
	entries, err := properties.ParseJavaUTF8(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	for _, entry := range slices.Backward(entries) {
		if entry.Key == key {
			return entry.Value, nil
		}
	}
	return "", unresolved(fmt.Sprintf("%s has no key %s", path, key))
}

func (s *Set) fromDirectory(dir, name, allowedPaths string) (string, error) {
	if _, err := allowed(dir, allowedPaths); err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	info, err := os.Stat(path)
	if name != filepath.Base(name) || errors.Is(err, os.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return "", unresolved(fmt.Sprintf("%s has no file %s", dir, name))
	}
	path, err = allowed(path, allowedPaths)
	if err != nil {
		return "", err
	}
	data, err := s.readFile(path, properties.MaxSize)
	return string(data), err
}

func fromEnvironment(path, name, pattern string) (string, error) {
	if path != "" {
		return "", errors.New("the environment provider takes no path: write ${provider:NAME}")
	}
	allowlist, err := regexp.Compile(cmp.Or(pattern, ".*"))
	if err != nil {
		return "", errors.New("its provider's allowlist.pattern is not a regular expression that Go can read")
	}
	allowlist.Longest()
	if allowlist.FindString(name) != name {
		return "", unresolved(fmt.Sprintf("allowlist.pattern does not match %s", name))
	}
	value, set := os.LookupEnv(name)
	if !set {
		return "", unresolved(fmt.Sprintf("the environment has no %s", name))
	}
	return value, nil
}

// allowed returns the path to open. If allowedPaths is set, the path must lie inside one of them after symbolic links
// are resolved.
func allowed(path, allowedPaths string) (string, error) {
	if path == "" {
		return "", unresolved("it has no path: write ${provider:path:key}")
	}
	if allowedPaths == "" {
		return path, nil
	}
	target, err := realPath(path)
	if err != nil {
		return "", err
	}
	for root := range strings.SplitSeq(allowedPaths, ",") {
		if root = strings.TrimSpace(root); !filepath.IsAbs(root) {
			return "", errors.New("its provider's allowed.paths must all be absolute")
		}
		if root, err = realPath(root); err != nil {
			return "", fmt.Errorf("its provider's allowed.paths: %w", err)
		}
		if below, err := filepath.Rel(root, target); err == nil && filepath.IsLocal(below) {
			return target, nil
		}
	}
	return "", unresolved(fmt.Sprintf("%s is outside allowed.paths", path))
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}
