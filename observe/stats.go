// Package observe has what selectors and dialers tell of their links.
//
// Most users call Stats on a selector or a dialer from a metrics handler, and read a [Stats]. To follow
// single links, set a [Trace] or a Logger in the options.
package observe

import (
	"time"

	"github.com/klink/klink/linkerr"
)

// Stats is a snapshot. Counts and times are totals since the start, unless they say "now".
type Stats struct {
	Traffic
	// Links is how many are open now, ready or not.
	Links int
	// Opened and Closed count links, whatever became of them.
	Opened, Closed uint64
	// Failures counts the links that ended by each cause. A link that the caller closed has none.
	Failures map[linkerr.Cause]uint64

	// Logins counts the links that passed TLS, SASL or both, and FailedLogins those that ended in either.
	Logins, FailedLogins uint64
	// Renewals and FailedRenewals count renewals of SASL sessions.
	Renewals, FailedRenewals uint64
	// RenewalTime is how long the successful ones took together, and LongestRenewal the most for one.
	RenewalTime, LongestRenewal time.Duration

	// Ciphers is how many ready links use each TLS version and suite now.
	Ciphers map[Cipher]int
	// Clients is how many ready links each client software has now, as told to a server before its login.
	// Peers choose these names, so any beyond 100 count under the name "other".
	Clients map[Software]int
	// CertificateExpiry is when the certificate ends that this side held at its last handshake, or zero
	// if there was none. Of several, it is the first to end.
	CertificateExpiry time.Time

	// Loop is zero for a dialer.
	Loop Loop
}

// CertificateDaysLeft returns the days until [Stats.CertificateExpiry], if there is one.
func (s Stats) CertificateDaysLeft() (days float64, ok bool) {
	if s.CertificateExpiry.IsZero() {
		return 0, false
	}
	return time.Until(s.CertificateExpiry).Hours() / 24, true
}

// Traffic counts the application's frames. Bytes include each frame's length, and nothing of TLS or SASL.
type Traffic struct {
	FramesSent, FramesReceived uint64
	BytesSent, BytesReceived   uint64
	// LargestSent is the size of the largest frame sent.
	LargestSent uint64
}

// Loop is what only a selector has, as of the end of its last poll.
type Loop struct {
	Polls uint64
	// WaitTime is how long polls waited, and BusyTime how long they worked.
	WaitTime, BusyTime time.Duration
	// FrameMemory is what counts against the memory budget now, in bytes.
	FrameMemory int
	// PausedLinks is how many wait for that budget now, and PausedTime how long some link did.
	PausedLinks int
	PausedTime  time.Duration
	// AcceptPauses counts the rests that listeners took, for want of descriptors or at a limit on links.
	AcceptPauses uint64
}

// Cipher is a TLS version and suite, by their names in crypto/tls.
type Cipher struct {
	Version, Suite string
}

// Software is what a client calls itself.
type Software struct {
	Name, Version string
}
