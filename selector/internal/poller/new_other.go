//go:build !unix && !windows

package poller

import (
	"errors"
	"fmt"
	"runtime"
)

// New reports that this system has no poller.
func New() (Poller, error) {
	return nil, fmt.Errorf("no poller on %s: %w", runtime.GOOS, errors.ErrUnsupported)
}

// NewPortable reports that this system has no poller.
func NewPortable() (Poller, error) { return New() }
