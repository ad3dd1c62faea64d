//go:build unix

package poller

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/klink/klink/transport"
)

func unlessInterrupted(call string, err error) error {
	if errors.Is(err, unix.EINTR) {
		return nil
	}
	return os.NewSyscallError(call, err)
}

func readiness(readable, writable bool) (ready transport.Interest) {
	if readable {
		ready |= transport.Read
	}
	if writable {
		ready |= transport.Write
	}
	return ready
}

// signal writes the eight bytes that an eventfd needs. It ignores the error, because the write fails only if an
// earlier wake-up is still pending.
func signal(fd int) {
	_, _ = unix.Write(fd, []byte{1, 0, 0, 0, 0, 0, 0, 0})
}

func drain(fd int) {
	var signals [64]byte
	_, _ = unix.Read(fd, signals[:])
}
