package observe

import (
	"time"

	"github.com/klink/klink/linkerr"
)

// Trace has optional hooks into the life of each link. They must be quick, since the link waits for them.
//
// A selector calls them on the goroutine that owns it, and they may call none of its methods but Stats,
// LinkStats, Post and Wakeup. A group of selectors and a dialer call them from many goroutines at once.
//
// A hook that panics harms no link. The panic is counted in [Stats.HookPanics], and logged.
type Trace struct {
	// Opened is called when a link is dialled or accepted.
	Opened func(Event)
	// StageDone is called after each stage of the set-up, also after the one that fails.
	StageDone func(Event)
	// Ready is called after the last stage, with the time of the whole set-up.
	Ready func(Event)
	// Renewed is called after each renewal of a SASL session, also after one that fails. On a dialer, one that
	// the link's end cuts short may be told after Closed.
	Renewed func(Event)
	// Closed is called once for each link that was opened, with its age. Err is nil if the caller closed it, unless
	// its flush then failed, or cancelled its dial. A dialer learns of any other end when a Read or a Write meets it,
	// and takes a connection that was dropped for closed once it is garbage collected.
	Closed func(Event)
}

// Event is what a hook is told.
type Event struct {
	// ID is the link's id in its selector. A dialer numbers its links.
	ID string
	// Addr is the address as dialled, or the remote address of an accepted link.
	Addr string
	// Stage is set for StageDone.
	Stage linkerr.Stage
	// Duration is how long the stage, the set-up, the renewal or the link lasted.
	Duration time.Duration
	// Err is nil unless the stage, the renewal or the link failed. It is shared: do not change it.
	Err *linkerr.Error
}
