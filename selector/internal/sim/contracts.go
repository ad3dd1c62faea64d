package sim

import (
	"bytes"
	"slices"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

func (l *link) onDialling() {
	if l.dialled {
		return
	}
	l.dialled, l.dialledAt = true, l.net.Now()
	for _, other := range l.links {
		settingUp := other.client.conn != nil && !other.client.prepared && !other.client.stackClosed
		must(!l.oneSetUp || other.stack != l.stack || !settingUp, "%s dials during the set-up of %s",
			l.client, other.client)
	}
	if l.oneSetUp && !l.slowWork && l.dialledAt > l.client.beganAt {
		l.Seen["queued dials"]++
	}
}

func (e *end) onConnected() {
	must(e.open() && !e.connected, "%s is Connected out of order", e)
	e.connected = true
}

func (e *end) onReady() {
	must(e.open() && e.connected && !e.ready, "%s is Ready out of order", e)
	must(e.prepared, "%s is Ready before its stack", e)
	must(!e.link.badCredentials, "%s is Ready with bad credentials", e)
	e.ready, e.lastInputAt = true, e.link.net.Now()
	e.link.Seen["ready over "+e.link.stack.String()]++
}

func (e *end) onSent(payload []byte) {
	must(e.ready || e.flushing && e.prepared, "%s has Sent before Ready", e)
	e.checkReturned(payload)
	e.sends[e.returned-1].writtenBy = e.conn.Written()
}

func (e *end) onFailedSend(payload []byte) {
	// If a session ends during a request, the link returns its sends at once. It may still be open then, because it
	// delivers its last frames only as the memory budget allows.
	expired := e == e.link.client && e.link.stack.sasl && e.link.mayOutliveSession()
	must(e.conn == nil || e.stackClosed || e.conn.Ended() || expired, "a send of %s fails while the link lives", e)
	e.checkReturned(payload)
	e.link.Seen["failed sends"]++
}

func (e *end) checkReturned(payload []byte) {
	must(e.returned < len(e.sends), "%s hands back more sends than it took", e)
	must(bytes.Equal(payload, e.sends[e.returned].payload), "%s hands back a send out of order, or changed", e)
	e.returned++
}

func (e *end) onReceive(payload []byte) {
	must(e.open() && e.ready, "%s receives before Ready or after its end", e)
	must(e.peer.prepared, "%s receives from a peer that was never ready", e)
	must(!e.aborted, "%s receives after Fail", e)
	must(!e.muted, "%s receives while muted", e)
	must(!e.app.options.OneFramePerPoll || e.receivedIn != e.app.polls, "%s receives two frames in a poll", e)
	must(e.received < len(e.peer.sends), "%s receives a frame that was never sent", e)
	must(bytes.Equal(payload, e.peer.sends[e.received].payload),
		"%s receives a frame that is damaged or out of order", e)
	e.received, e.receivedIn, e.lastInputAt = e.received+1, e.app.polls, e.link.net.Now()
	e.link.Seen["frames"]++
}

func (e *end) onDisconnected(d selector.Disconnect) {
	must(e.open(), "%s is Disconnected twice, or after its caller closed it", e)
	e.failure = d.Err
	must(e.failureIsExplained(), "%s is Disconnected for a cause that no injected fault explains: %v", e, d.Err)
	if e.ready && d.Err.Cause == linkerr.Closed && e.received < len(e.peer.sends) {
		end := e.peer.sends[e.received].writtenBy
		must(end == 0 || end > e.arrived, "%s is Disconnected before a frame that had arrived whole: %v", e, d.Err)
	}
	e.link.Seen[string(d.Err.Cause)]++
	if login := d.Info.Peer.SASL; login != nil && e == e.link.client {
		e.link.Seen["renewals"] += login.Renewals
	}
	if state := d.Info.Peer.TLS; state != nil && state.DidResume && e == e.link.client {
		e.link.Seen["resumptions"]++
	}
}

// failureIsExplained reports whether the simulated events explain the link's failure. The network never corrupts a
// byte, so a cause that means a malformed stream is never explained.
func (e *end) failureIsExplained() bool {
	l, options, now := e.link, e.app.options, e.link.net.Now()
	connEnded := e.connEnded || e.conn == nil && l.severed
	switch e.failure.Cause {
	case linkerr.Aborted:
		return e.aborted
	case linkerr.Closed, linkerr.PeerNotTLS, linkerr.PeerRequiresSASL: // The last two are inferred from a close.
		return connEnded
	case linkerr.SessionExpired:
		return l.stack.sasl && (connEnded || l.mayOutliveSession())
	case linkerr.Idle:
		return e.ready && now-e.lastInputAt >= options.IdleTimeout
	case linkerr.Timeout:
		if e.ready {
			return l.tinyBudget && options.FrameTimeout < longTimeout
		}
		return e.maySetUpTimeOut()
	case linkerr.BadCredentials, linkerr.UnknownCA, linkerr.CertInvalid:
		return l.badCredentials
	case linkerr.Refused: // It is the first address's failure.
		return connEnded && l.number%2 == 1
	default:
		return false
	}
}

// maySetUpTimeOut reports whether a link that is not ready is allowed to time out by now.
func (e *end) maySetUpTimeOut() bool {
	l, options, now := e.link, e.app.options, e.link.net.Now()
	switch {
	case e == l.server:
		evicted := options.MaxPendingLinks > 0
		return evicted || now-e.beganAt >= options.SetupTimeout
	case l.oneSetUp && !l.dialled: // The link ahead of it may have had no answer.
		return now-e.beganAt >= options.SetupTimeout/2
	case l.slowWork: // The time of the DNS lookup counts against the timeout.
		return now-e.beganAt >= options.SetupTimeout
	default: // The wait in the queue does not count against the timeout.
		return now-l.dialledAt >= options.SetupTimeout
	}
}

// checkSettled checks that the link does not hang and has delivered its frames. Call it long after the last fault,
// but before longTimeout has run out.
func (l *link) checkSettled() {
	for _, e := range []*end{l.client, l.server} {
		unharmed := e.open() && e.peer.open()
		switch {
		case unharmed:
			must(e.ready && !l.severed, "%s hangs in its set-up, or has missed the end of its connection", e)
			must(e.backlog == 0 && e.returned == len(e.sends), "%s hangs on a send", e)
		case e.open():
			panic(e.String() + " has missed its peer's end")
		}
		if unharmed || e.flushing && l.undisturbed() && !e.peer.flushing {
			must(e.peer.received == len(e.sends), "%s has received %d frames of %d",
				e.peer, e.peer.received, len(e.sends))
			l.Seen["complete deliveries"]++
		}
	}
}

// undisturbed reports whether nothing but a close after a flush can have ended the link.
func (l *link) undisturbed() bool {
	ended := l.client.closed || l.server.closed || l.client.aborted || l.server.aborted
	return !slices.Contains([]bool{ended, l.severed, l.badCredentials, l.shortTimeouts, l.mayOutliveSession()}, true)
}

// checkOver checks that the link has ended and returned every send. Call it after every timeout has run out.
func (e *end) checkOver() {
	must(!e.open(), "%s never ends", e)
	must(e.returned == len(e.sends), "%s never hands a send back", e)
}
