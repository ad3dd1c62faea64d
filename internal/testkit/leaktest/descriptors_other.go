//go:build !windows

package leaktest

import "os"

// Descriptors returns how many descriptors are open, or 0 on a system that does not list them.
func Descriptors() int {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return 0
	}
	defer dir.Close()
	// ReadDir may stat each entry, which on macOS fails for a kqueue and cuts the list short.
	open, _ := dir.Readdirnames(0)
	return len(open)
}
