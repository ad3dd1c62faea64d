package observe

import (
	"time"

	"github.com/klink/klink/linkerr"
)

// Trace has optional hooks into the life of each link. A selector calls them on the goroutine that polls, so
// they must be quick and must not call the selector. A dialer calls them from many goroutines at once.
type Trace struct {
	// Opened is called when a link is dialled or accepted.
	Opened func(Event)
	// StageDone is called after each stage of the set-up, also after the one that fails.
	StageDone func(Event)
	// Ready is called after the last stage, with the time of the whole set-up.
	Ready func(Event)
	// Renewed is called after each renewal of a SASL session, also after one that fails.
	Renewed func(Event)
	// Closed is called once for each link that was opened, with its age.
	Closed func(Event)
}

// Event is what a hook is told.
type Event struct {
	// ID is the link's id in its selector. A dialer numbers its links.
	ID string
	// Addr is the address as dialled, or the remote address of an accepted link.
	Addr string
	// Stage is set for StageDone.
	Stage    linkerr.Stage
	Duration time.Duration
	// Err is nil unless the stage, the renewal or the link failed.
	Err *linkerr.Error
}
