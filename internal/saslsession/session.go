// Package saslsession implements Kafka's SASL conversation as a state machine, for both the first login and a renewal
// (re-authentication, KIP-368). It takes frames and the current time, and returns frames to send. The code that drives
// it does all I/O and reads the clock.
package saslsession

import (
	"context"
	"time"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

const (
	// MaxFrameSize is Kafka's own limit before a login. The largest real token, a Kerberos ticket, has 64 KiB.
	MaxFrameSize = 512 << 10
	// maxRounds limits the messages of one login. No common mechanism needs more than four.
	maxRounds = 32
)

// The API keys of the conversation's requests, and the newest version of each that we support.
const (
	handshakeKey    = 17
	apiVersionsKey  = 18
	authenticateKey = 36

	newestHandshake    = 1
	newestAPIVersions  = 5
	newestAuthenticate = 2
)

// Kafka's error codes.
const (
	unsupportedMechanism = 33
	illegalState         = 34
	unsupportedVersion   = 35
	invalidRequest       = 42
	authenticationFailed = 58
)

// Session is one end of one link's conversation. Its calls must not overlap.
type Session interface {
	// Begin returns the first action. It does not block.
	Begin() Action
	// Receive processes the peer's next frame, which arrived at now. It runs the mechanism, so it may block. The
	// mechanism may keep ctx from one frame to the next, so ctx must last as long as the login.
	Receive(ctx context.Context, frame []byte, now time.Time) Action
	// Interrupted returns the error to report when the connection ends with err before the conversation is done.
	Interrupted(err error) error
}

// Action is what the driver of a session must do next. If neither Done nor Err is set, the driver sends Send and then
// passes the peer's next frame to Receive.
type Action struct {
	// Send is a frame to write, including its length prefix. It may be nil.
	Send []byte
	// Done means that the conversation is over once Send has been written, and the application may use the link.
	Done bool
	// Err, if not nil, ends the link. The driver first makes one attempt to write Send.
	Err error
	// NotBefore, if not zero, is the time until which the driver must wait before it acts on Send, Done or Err.
	NotBefore time.Time

	// Login is what is known so far.
	Login transport.Login
	// Principal is the client's authenticated name, and Claims come from its latest identity. Only a server sets them.
	Principal string
	Claims    authenticator.Claims
	// Expiry is when the session ends, or zero if it does not expire. Only a server sets it. A client computes the
	// expiry from Login.Lifetime and the time at which it sent its last token.
	Expiry time.Time
	// Renewed is set in the last action of a successful renewal.
	Renewed bool
}

// ReportRenewal calls report if a renewal has succeeded with a as its last action, or has failed with err. It does not
// report a renewal that was refused as too soon, because that leaves the session unchanged.
func (a Action) ReportRenewal(report func(took time.Duration, err error), took time.Duration, err error) {
	switch {
	case a.Renewed:
		report(a.Login.LastRenewal, nil)
	case err != nil:
		report(took, err)
	}
}

// ExplainFrame converts an error from package framing. It replaces the hint for a frame that is too large, because no
// setting raises the limit during a login.
func ExplainFrame(err error) error {
	failure := linkerr.From(err, linkerr.Protocol)
	if failure.Cause == linkerr.FrameTooLarge {
		failure.Hint = "no frame of a login is this large: check that the peer speaks Kafka's protocol"
	}
	return failure
}
