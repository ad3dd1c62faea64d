//go:build (unix && !linux) || windows

package poller

// New returns the best poller that this system has.
func New() (Poller, error) { return NewPortable() }
