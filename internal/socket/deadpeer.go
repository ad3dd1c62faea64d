package socket

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/klink/klink/linkerr"
)

const (
	// DefaultDeadPeerTimeout is chosen to detect a dead host within 3 minutes. The timeout can run twice: a send
	// stops the keep-alive probes, and TCP then starts a new timer for the unacknowledged data. Twice 80 s leaves
	// 20 s for timers that fire late.
	DefaultDeadPeerTimeout = 80 * time.Second

	// Keep-alive timers count whole seconds. They need one second before the first probe and one after it.
	minDeadPeerTimeout = 2 * time.Second
	// Linux allows at most 32,767 s before the first probe, which is sent after half the timeout.
	maxDeadPeerTimeout = 12 * time.Hour

	// keepAliveProbes is large enough that a few lost packets do not end a link.
	keepAliveProbes = 5
)

// CheckDeadPeerTimeout returns an error if timeout is outside the range of TCP's timers. A negative timeout is valid,
// and means that no timer is set.
func CheckDeadPeerTimeout(timeout time.Duration) error {
	if timeout >= 0 && (timeout < minDeadPeerTimeout || timeout > maxDeadPeerTimeout) {
		return linkerr.Errorf(linkerr.Config, "DeadPeerTimeout is %v, and must be from %v to %v, or negative",
			timeout, minDeadPeerTimeout, maxDeadPeerTimeout).At("", linkerr.StageConfig)
	}
	return nil
}

// tcpTimers are the settings with which TCP gives up on a peer.
type tcpTimers struct {
	// An idle socket sends its first keep-alive probe after idleSeconds, and the others intervalSeconds apart. probes
	// is how many it sends.
	idleSeconds, intervalSeconds, probes int
	// sendSeconds is how long data may stay unacknowledged.
	sendSeconds int
}

// timersFor spreads the probes over the second half of timeout. For 80 s, the socket waits 40 s and then sends 5
// probes 8 s apart.
func timersFor(timeout time.Duration) tcpTimers {
	seconds := int(timeout / time.Second)
	probes := min(keepAliveProbes, seconds/2)
	interval := seconds / 2 / probes
	return tcpTimers{
		idleSeconds: seconds - probes*interval, intervalSeconds: interval, probes: probes, sendSeconds: seconds,
	}
}

// setDeadPeerTimeout ignores an option that the socket refuses, since a link works without it. An older system lacks
// some options, and some systems refuse all of them on a socket that the peer has already reset.
func setDeadPeerTimeout(fd uintptr, timeout time.Duration) {
	if timeout > 0 {
		setTimers(fd, timersFor(timeout))
	}
}

// timeoutErrnos are the errors by which a connected socket reports that TCP has given up. If an ICMP error arrived,
// Unix reports the last one instead of ETIMEDOUT. For example, a dead host on the local network gives EHOSTUNREACH.
var timeoutErrnos = []syscall.Errno{
	syscall.ETIMEDOUT, syscall.EHOSTUNREACH, syscall.ENETUNREACH, syscall.EHOSTDOWN, syscall.ECONNREFUSED,
	wsaETIMEDOUT, wsaENETRESET,
}

// gaveUp reports whether err, from a read or a write, says that TCP has given up on the peer.
func gaveUp(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return slices.Contains(timeoutErrnos, errno)
}

// explainDeadPeer adds a cause and a hint to an error for which [gaveUp] is true.
func explainDeadPeer(fd uintptr, err error) *linkerr.Error {
	if !errors.Is(err, syscall.ETIMEDOUT) {
		err = fmt.Errorf("%w: %w", syscall.ETIMEDOUT, err)
	}
	what := "the peer has stopped acknowledging"
	hint := "check that the peer's host is up, that nothing drops its packets, and that the peer reads"
	if windowClosed(fd) {
		what = "the peer has stopped reading"
		hint = "the peer's receive buffer stayed full: find out why it does not read, or raise DeadPeerTimeout"
	}
	failure := linkerr.New(linkerr.Timeout, finalError{fmt.Errorf("%s: %w", what, err)})
	failure.Hint = hint
	return failure
}

// finalError is a [net.Error] whose Timeout method returns false. A bare ETIMEDOUT looks like an expired deadline, so
// a caller would try to read from the dead connection again.
type finalError struct{ error }

func (finalError) Timeout() bool   { return false }
func (finalError) Temporary() bool { return false }
func (e finalError) Unwrap() error { return e.error }
