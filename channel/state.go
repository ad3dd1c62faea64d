package channel

import (
	"strconv"
	"time"

	"github.com/klink/klink/linkerr"
)

// State is the phase of a link's life. It only moves forward, and can go to Closed from any other state:
//
//	Resolving → Connecting → Preparing → Ready → Closed
type State uint8

// The states. An accepted link skips the name lookup, and is Preparing as soon as it has its stack.
const (
	Resolving  State = iota // The host's name is being looked up.
	Connecting              // The TCP connection is being made.
	Preparing               // The layers are doing their set-up, such as the TLS handshake and the SASL login.
	Ready                   // Application bytes can be read and written.
	Closed                  // The link has failed or been closed.
)

// String returns the state's name in lower case.
func (s State) String() string {
	if s > Closed {
		return "state " + strconv.Itoa(int(s))
	}
	return [...]string{"resolving", "connecting", "preparing", "ready", "closed"}[s]
}

// Timing is how long a stage of the set-up took.
type Timing struct {
	Stage    linkerr.Stage
	Duration time.Duration
}
