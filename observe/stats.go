// Package observe has what selectors and dialers tell of their links.
//
// Most users call Stats on a selector or a dialer from a metrics handler, and read a [Stats]. LinkStats lists
// the open links. To follow each link as it goes, set a [Trace] or a Logger in the options.
package observe

import (
	"time"

	"github.com/klink/klink/linkerr"
)

// Stats is a snapshot of all the links of a selector or a dialer, and the caller's to keep. Counts and times are
// totals since the start, unless they say "now". It can be written as JSON and read back, as can [LinkStats].
type Stats struct {
	Traffic
	// Links is how many are open now, and ReadyLinks how many of those have done their set-up.
	Links, ReadyLinks int
	// Opened and Closed count links, whatever became of them. Each attempt to connect is a link.
	Opened, Closed uint64
	// Failures counts the links that ended by each cause. A link that the caller closed has none, unless its
	// flush then failed.
	Failures map[linkerr.Cause]uint64
	// BrokerFailures counts the failures of dialled links by address, without idle links and orderly closes. Addresses
	// beyond the first 256 count under "other".
	BrokerFailures map[string]uint64
	// SetupTimes has the time of each stage that a link has passed: dns, tcp, tls, sasl, or "other" for a layer's own.
	SetupTimes map[linkerr.Stage]Histogram

	// Logins counts the links that passed TLS, SASL or both. FailedLogins counts those that failed in either,
	// other than by a timeout or a bare close.
	Logins, FailedLogins uint64
	// Renewals and FailedRenewals count renewals of SASL sessions.
	Renewals, FailedRenewals uint64
	// RenewalTime is how long the successful ones took together, and LongestRenewal the most for one.
	RenewalTime, LongestRenewal time.Duration

	// Ciphers is how many ready links use each TLS version and suite now.
	Ciphers map[Cipher]int
	// Clients is how many ready links each client software has now, as told to a server before its SASL login.
	// Peers choose these names, so any beyond 100 at a time count under the name "other".
	Clients map[Software]int
	// CertificateExpiry is when this side's certificate ends, or zero if none is known. Of several, it is the
	// first to end. Of those that a callback supplies, the last one counts.
	CertificateExpiry time.Time
	// BrokerCertificate is the first to end of the brokers' certificates and their CAs, or zero if none is known. It goes
	// by the latest verified handshake with each address, until an hour after the last link to it.
	BrokerCertificate Certificate
	// Reloads is about the files of the stores and of the login.
	Reloads Reloads

	// HookPanics counts the panics of hooks and of the logger's handler.
	HookPanics uint64
	// Loop is zero for a dialer.
	Loop Loop
}

// CertificateDaysLeft returns the days until [Stats.CertificateExpiry], if there is one. They are negative after it.
func (s Stats) CertificateDaysLeft() (days float64, ok bool) {
	if s.CertificateExpiry.IsZero() {
		return 0, false
	}
	const secondsPerDay = 24 * 60 * 60
	// A Duration ends at 292 years, and a certificate "without end" in the year 9999.
	return float64(s.CertificateExpiry.Unix()-time.Now().Unix()) / secondsPerDay, true
}

// LinkStats is a snapshot of one open link.
type LinkStats struct {
	// ID and Addr are as in [Event].
	ID, Addr string
	// Ready reports that the set-up is done.
	Ready bool
	// Age is the time since the set-up began. It is zero while the link waits to reconnect.
	Age time.Duration
	Traffic
	Renewals, FailedRenewals uint64
	// Cipher is zero until the link is ready, and without TLS.
	Cipher Cipher
	// Client is zero except on a server's ready link, whose client has named its software.
	Client Software
}

// Certificate is one in the chain of the peer at Addr.
type Certificate struct {
	Addr, Subject string
	NotAfter      time.Time
}

// Reloads tells whether files that are read again can still be used. While one cannot, links use its last good content.
type Reloads struct {
	// Failed counts how often a file has turned unusable.
	Failed uint64
	// Failing reports that one is unusable now.
	Failing bool
}

// After returns the counts after a reload that has ended with err.
func (r Reloads) After(err error) Reloads {
	if err != nil && !r.Failing {
		r.Failed++
	}
	r.Failing = err != nil
	return r
}

// Traffic counts the application's frames. Bytes include each frame's length, and nothing of TLS or SASL.
type Traffic struct {
	FramesSent, FramesReceived uint64
	BytesSent, BytesReceived   uint64
	// LargestSent is the size of the largest frame sent.
	LargestSent uint64
}

// Loop is what only a selector has, as of the end of its last poll. A group has the sum over its selectors.
type Loop struct {
	Polls uint64
	// WaitTime is how long polls waited, and BusyTime how long they worked.
	WaitTime, BusyTime time.Duration
	// FrameMemory is what counts against the memory budget now, in bytes.
	FrameMemory int
	// PausedLinks is how many wait for that budget now, and PausedTime how long some link did.
	PausedLinks int
	PausedTime  time.Duration
	// AcceptPauses counts the times that listeners paused accepting, for want of descriptors or at MaxAcceptedLinks.
	AcceptPauses uint64
}

// Cipher is a TLS version and suite, by their names in crypto/tls.
type Cipher struct {
	Version, Suite string
}

// Software is what a client calls itself, with whatever does not print written as an escape.
type Software struct {
	Name, Version string
}
