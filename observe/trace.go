package observe

import (
	"time"

	"github.com/klink/klink/linkerr"
)

// Trace has hooks that are called at each event in the life of a link. Any hook may be nil. Hooks must return quickly,
// because the link waits for them.
//
// A selector calls the hooks on the goroutine that owns it. They may call only these methods of the selector: Stats,
// LinkStats, Post and Wakeup. A group of selectors and a dialer call the hooks from many goroutines at once.
//
// A panic in a hook does not affect the link. It is logged, and counted in [Stats.HookPanics].
type Trace struct {
	// Opened is called when a link is dialled or accepted.
	Opened func(Event)
	// StageDone is called after each stage of the set-up, including a stage that fails.
	StageDone func(Event)
	// Ready is called after the last stage. Duration is the time of the whole set-up.
	Ready func(Event)
	// Renewed is called after each renewal (re-authentication) of a SASL session, including one that fails. If a
	// dialer's link ends during a renewal, Renewed may be called after Closed.
	Renewed func(Event)
	// Closed is called once for each link that was opened. Duration is the link's age.
	//
	// Err is nil if the caller closed the link or cancelled the dial. The exception is a close that could not send all
	// the data queued on the link: then Err is not nil.
	//
	// A dialer notices that a link has failed only in a Read or a Write. If the caller drops a dialer's connection
	// without closing it, Closed is called when the connection is garbage collected.
	Closed func(Event)
}

// Event is the argument of a hook.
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
