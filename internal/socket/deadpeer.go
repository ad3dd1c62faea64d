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
	// DefaultDeadPeerTimeout notices a vanished host within 3 minutes. The timeout can run twice: a send stops the
	// keep-alive probes, and TCP then times the unacknowledged data from zero. The other 20 s are for late timers.
	DefaultDeadPeerTimeout = 80 * time.Second

	// Keep-alive counts in whole seconds, and needs one before the first probe and one after it.
	minDeadPeerTimeout = 2 * time.Second
	// Linux takes at most 32,767 s before the first probe, which is sent after half the timeout.
	maxDeadPeerTimeout = 12 * time.Hour

	// keepAliveProbes is enough that a few lost packets end no link.
	keepAliveProbes = 5
)

// CheckDeadPeerTimeout refuses a timeout that TCP's timers cannot hold. A negative one sets no timer.
func CheckDeadPeerTimeout(timeout time.Duration) error {
	if timeout >= 0 && (timeout < minDeadPeerTimeout || timeout > maxDeadPeerTimeout) {
		return linkerr.Errorf(linkerr.Config, "DeadPeerTimeout is %v, and must be from %v to %v, or negative",
			timeout, minDeadPeerTimeout, maxDeadPeerTimeout).At("", linkerr.StageConfig)
	}
	return nil
}

// tcpTimers are the settings with which TCP gives up on a peer.
type tcpTimers struct {
	// An idle socket waits idleSeconds, and then sends so many probes, intervalSeconds apart.
	idleSeconds, intervalSeconds, probes int
	// sendSeconds is how long data may stay unacknowledged.
	sendSeconds int
}

// timersFor spreads the probes over the second half of timeout: with 80 s, it gives 40 s and then 5 probes 8 s apart.
func timersFor(timeout time.Duration) tcpTimers {
	seconds := int(timeout / time.Second)
	probes := min(keepAliveProbes, seconds/2)
	interval := seconds / 2 / probes
	return tcpTimers{idleSeconds: seconds - probes*interval, intervalSeconds: interval, probes: probes, sendSeconds: seconds}
}

// setDeadPeerTimeout ignores an option that the socket refuses, since a link works without it. An older system lacks
// some options, and some systems refuse all of them on a socket that the peer has already reset.
func setDeadPeerTimeout(fd uintptr, timeout time.Duration) {
	if timeout > 0 {
		setTimers(fd, timersFor(timeout))
	}
}

// timeoutErrnos are how a connected socket reports that TCP has given up. Unix reports the last ICMP error in place
// of ETIMEDOUT, if there was one. A host that vanishes from the local network gives EHOSTUNREACH, for example.
var timeoutErrnos = []syscall.Errno{
	syscall.ETIMEDOUT, syscall.EHOSTUNREACH, syscall.ENETUNREACH, syscall.EHOSTDOWN, syscall.ECONNREFUSED,
	wsaETIMEDOUT, wsaENETRESET,
}

// gaveUp reports whether err, from a read or a write, says that TCP has given up on the peer.
func gaveUp(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return slices.Contains(timeoutErrnos, errno)
}

// explainDeadPeer gives its cause to an error for which [gaveUp] is true.
func explainDeadPeer(fd uintptr, err error) *linkerr.Error {
	if !errors.Is(err, syscall.ETIMEDOUT) {
		err = fmt.Errorf("%w: %w", syscall.ETIMEDOUT, err)
	}
	what, hint := "the peer has stopped acknowledging", "check that the peer's host is up, that nothing drops its packets, and that the peer reads"
	if windowClosed(fd) {
		what, hint = "the peer has stopped reading", "the peer's receive buffer stayed full: find out why it does not read, or raise DeadPeerTimeout"
	}
	failure := linkerr.New(linkerr.Timeout, finalError{fmt.Errorf("%s: %w", what, err)})
	failure.Hint = hint
	return failure
}

// finalError is a [net.Error] that is no timeout. ETIMEDOUT alone looks like a deadline, after which a caller would
// read from the same connection again.
type finalError struct{ error }

func (finalError) Timeout() bool   { return false }
func (finalError) Temporary() bool { return false }
func (e finalError) Unwrap() error { return e.error }
