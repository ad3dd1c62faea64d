package channel

import (
	"strconv"
	"time"

	"github.com/klink/klink/linkerr"
)

// State is how far a link has come. It only moves forward, and may go to Closed from anywhere:
//
//	Resolving → Connecting → Preparing → Ready → Closed
type State uint8

// The states. An accepted link is at Preparing as soon as it has its stack.
const (
	Resolving State = iota
	Connecting
	Preparing
	Ready
	Closed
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
