package framing

import (
	"cmp"
	"encoding/binary"
	"io"
	"time"

	"github.com/klink/klink/linkerr"
)

// guessWindow is ample for a close that a broker sends at once, and too short for an idle close.
const guessWindow = 5 * time.Second

// LoginGuess spots how a SASL listener treats a client that does not log in: it answers ApiVersions, and
// closes at the first other request. The zero LoginGuess has seen nothing.
type LoginGuess struct {
	requestedAt time.Time // of the first request that needs a login
	repliesDue  int32     // to the ApiVersions requests before it
	dismissed   bool
}

// Sent notes a frame that the client sent, or at least its first ten bytes.
func (g *LoginGuess) Sent(request []byte, now time.Time) {
	const apiVersionsKey, shortestHeader = 18, 10
	switch {
	case g.dismissed || !g.requestedAt.IsZero():
	// Every key and version so far fits in one byte.
	case len(request) < shortestHeader || request[0] != 0 || request[2] != 0:
		g.dismissed = true
	case binary.BigEndian.Uint16(request) == apiVersionsKey:
		g.repliesDue++
	default:
		g.requestedAt = now
	}
}

// Received notes a frame that the client received.
func (g *LoginGuess) Received() {
	if g.repliesDue == 0 {
		g.dismissed = true
		return
	}
	g.repliesDue--
}

// Dismiss rules the guess out, for a link that has logged in or is not a client's.
func (g *LoginGuess) Dismiss() { g.dismissed = true }

// Dismissed reports whether the guess has been ruled out.
func (g *LoginGuess) Dismissed() bool { return g.dismissed }

// Explain returns failure, or the guess in place of a close that fits it.
func (g *LoginGuess) Explain(failure *linkerr.Error, now time.Time) *linkerr.Error {
	if g.dismissed || failure.Cause != linkerr.Closed || g.requestedAt.IsZero() || now.Sub(g.requestedAt) > guessWindow {
		return failure
	}
	guess := linkerr.Errorf(linkerr.PeerRequiresSASL, "no reply to the first request that needs a login: %w", cmp.Or(failure.Err, io.EOF))
	return guess.At(failure.Addr, linkerr.StageSASL)
}
