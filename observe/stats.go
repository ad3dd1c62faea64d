// Package observe defines the statistics and the hooks through which selectors and dialers report on their links.
//
// Most users call Stats on a selector or a dialer from a metrics handler, and read a [Stats]. The LinkStats method
// lists the open links. To see each event as it happens, set a [Trace] or a Logger in the options.
package observe

import (
	"strings"
	"time"

	"github.com/klink/klink/linkerr"
)

// Stats is a snapshot of all the links of a selector or a dialer. The caller may keep it. Counts and times are totals
// since the start, unless their comment says "now". Stats and [LinkStats] can be written as JSON and read back.
type Stats struct {
	Traffic
	// Links is how many links are open now. ReadyLinks is how many of those have completed their set-up.
	Links, ReadyLinks int
	// Opened and Closed count all links, including those that failed. Each attempt to connect is a link.
	Opened, Closed uint64
	// Failures counts the links that have ended, by cause. A link that the caller closed is not counted, unless the
	// data queued on it could not be sent.
	Failures map[linkerr.Cause]uint64
	// BrokerFailures counts the failures of dialled links, by address. Idle timeouts and orderly closes are not
	// counted. Addresses beyond the first 256, or longer than 300 bytes, count under "other".
	BrokerFailures map[string]uint64
	// SetupTimes has the durations of the stages that links have passed: dns, tcp, tls and sasl. The stages of custom
	// layers count under "other".
	SetupTimes map[linkerr.Stage]Histogram

	// Logins counts the links that passed TLS, SASL or both. FailedLogins counts the links that failed in TLS or SASL,
	// except those that timed out or that the peer closed without giving a reason.
	Logins, FailedLogins uint64
	// Renewals and FailedRenewals count the renewals (re-authentications) of SASL sessions that succeeded and failed.
	Renewals, FailedRenewals uint64
	// RenewalTime is the total time of the successful renewals. LongestRenewal is the time of the slowest one.
	RenewalTime, LongestRenewal time.Duration

	// Ciphers is how many ready links use each TLS version and suite now.
	Ciphers map[Cipher]int
	// Clients is how many of a server's ready links belong to each client software now. A client names its software
	// before its SASL login. Because peers choose these names, at most 100 are kept at a time, of up to 100 bytes each.
	// The rest count under the name "other".
	Clients map[Software]int
	// CertificateExpiry is when this side's certificate expires, or zero if none is known. If there are several
	// certificates, it is the earliest expiry. If a callback supplies them, the latest one that it supplied counts.
	CertificateExpiry time.Time
	// BrokerCertificate is the certificate that expires first among those of the brokers and their CAs, or zero if
	// none is known. For each address, the latest verified handshake counts. An address is forgotten an hour after
	// its last link has ended.
	BrokerCertificate Certificate
	// Reloads covers the files of the key stores, the trust stores and the SASL credentials.
	Reloads Reloads

	// HookPanics counts the panics of hooks and of the logger's handler.
	HookPanics uint64
	// Loop is zero for a dialer.
	Loop Loop
}

// CertificateDaysLeft returns the days until [Stats.CertificateExpiry], which are negative once it has passed. If no
// expiry is known, ok is false.
func (s Stats) CertificateDaysLeft() (days float64, ok bool) {
	if s.CertificateExpiry.IsZero() {
		return 0, false
	}
	const secondsPerDay = 24 * 60 * 60
	// A Duration holds only 292 years, and a certificate that never expires is dated in the year 9999.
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
	// Client is set only on a server's ready link, and only if the client has named its software.
	Client Software
}

// Certificate identifies one certificate in the chain of the peer at Addr.
type Certificate struct {
	Addr, Subject string
	NotAfter      time.Time
}

// Reloads reports on files that are reloaded when they change. While such a file is unusable, links use
// its last good content.
type Reloads struct {
	// Failed counts how often a usable file has become unusable.
	Failed uint64
	// Failing reports that a file is unusable now.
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

// Traffic counts the application's frames. Byte counts include each frame's length prefix. They exclude the overhead of
// TLS and the messages of SASL.
type Traffic struct {
	FramesSent, FramesReceived uint64
	BytesSent, BytesReceived   uint64
	// LargestSent is the size of the largest frame sent.
	LargestSent uint64
}

// Loop has the statistics of a selector's poll loop, as of the end of its last poll. For a group, they are
// summed over its selectors.
type Loop struct {
	Polls uint64
	// WaitTime is how long polls waited, and BusyTime how long they worked.
	WaitTime, BusyTime time.Duration
	// FrameMemory is how many bytes count against the memory budget now.
	FrameMemory int
	// PausedLinks is how many links are waiting for memory now. PausedTime is the total time during which at
	// least one link was waiting.
	PausedLinks int
	PausedTime  time.Duration
	// AcceptPauses counts the times that listeners paused accepting, because the process ran out of file descriptors or
	// MaxAcceptedLinks was reached.
	AcceptPauses uint64
}

// Cipher is a TLS version and suite, by their names in crypto/tls.
type Cipher struct {
	Version, Suite string
}

// Software is the name and version that a client gives for itself. Unprintable characters are escaped.
type Software struct {
	Name, Version string
}

// MarshalText returns "version/suite", or nothing for the zero Cipher. It lets a Cipher be the key of a JSON object.
func (c Cipher) MarshalText() ([]byte, error) { return joinPair(c.Version, c.Suite), nil }

// UnmarshalText reads what [Cipher.MarshalText] returns.
func (c *Cipher) UnmarshalText(text []byte) error {
	c.Version, c.Suite, _ = strings.Cut(string(text), "/")
	return nil
}

// MarshalText returns "name/version", or the name alone if there is no version. Kafka allows no slash in either.
func (s Software) MarshalText() ([]byte, error) { return joinPair(s.Name, s.Version), nil }

// UnmarshalText reads what [Software.MarshalText] returns.
func (s *Software) UnmarshalText(text []byte) error {
	s.Name, s.Version, _ = strings.Cut(string(text), "/")
	return nil
}

func joinPair(first, second string) []byte {
	if second == "" {
		return []byte(first)
	}
	return []byte(first + "/" + second)
}
