// Package saslsession is Kafka's SASL conversation as a state machine. It takes frames and the time, and
// returns frames; sockets and clocks are for whatever drives it.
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
	// maxRounds bounds the messages of one login. No common mechanism needs more than four.
	maxRounds = 32
)

// The requests of the conversation, and the newest version of each that we speak.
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
	// Begin returns the opening turn. It does not block.
	Begin() Turn
	// Receive takes the peer's next frame, which arrived at now. It runs the mechanism, so it may block.
	// The mechanism may keep ctx from one frame to the next, so it must last as long as the login.
	Receive(ctx context.Context, frame []byte, now time.Time) Turn
	// Interrupted explains the end of the connection before the conversation's.
	Interrupted(err error) error
}

// Turn is what a driver must do next. With neither Done nor Err, it sends and then reads another frame.
type Turn struct {
	// Send is a frame with its length, or nil.
	Send []byte
	// Done says that the login has succeeded, once Send is out.
	Done bool
	// Err ends the link, after one attempt at Send.
	Err error
	// NotBefore, unless zero, is the time to wait for before any of that.
	NotBefore time.Time

	// Login is what is known so far.
	Login transport.Login
	// Principal is who a server's client has proved to be, and Claims are those of its latest identity.
	Principal string
	Claims    authenticator.Claims
	// Expiry, unless zero, is when a server's session ends. A client counts from when it sent its last token.
	Expiry time.Time
	// Renewed marks the last turn of a renewal that has succeeded.
	Renewed bool
}

// ReportRenewal tells how a renewal has ended: with t as its last turn, or with the driver's err. One that came too
// soon, and left the session as it was, is neither a success nor a failure.
func (t Turn) ReportRenewal(report func(took time.Duration, err error), took time.Duration, err error) {
	switch {
	case t.Renewed:
		report(t.Login.LastRenewal, nil)
	case err != nil:
		report(took, err)
	}
}

// ExplainFrame corrects the advice of an error from framing: no setting raises the limit of a login's frames.
func ExplainFrame(err error) error {
	failure := linkerr.From(err, linkerr.Protocol)
	if failure.Cause == linkerr.FrameTooLarge {
		failure.Hint = "no frame of a login is this large: check that the peer speaks Kafka's protocol"
	}
	return failure
}
