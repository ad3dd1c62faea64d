//go:build unix && !linux

package poller

// New returns the best poller that this system has.
func New() (Poller, error) { return NewPortable() }
