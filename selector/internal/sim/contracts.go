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
		must(!l.oneSetUp || other.stack != l.stack || !settingUp, "%s dials during the set-up of %s", l.client, other.client)
	}
	if l.oneSetUp && !l.slowWork && l.dialledAt > l.client.beganAt {
		l.Seen["queued dials"]++
	}
}

func (e *end) onConnected() {
	must(e.open() && !e.connected, "%s is Connected out of turn", e)
	e.connected = true
}

func (e *end) onReady() {
	must(e.open() && e.connected && !e.ready, "%s is Ready out of turn", e)
	must(e.prepared, "%s is Ready before its stack", e)
	must(!e.link.doomed, "%s is Ready with bad credentials", e)
	e.ready, e.heardAt = true, e.link.net.Now()
	e.link.Seen["ready over "+e.link.stack.String()]++
}

func (e *end) onSent(payload []byte) {
	must(e.ready || e.flushing && e.prepared, "%s has Sent before Ready", e)
	e.takeBack(payload)
	e.sends[e.returned-1].writtenBy = e.conn.Written()
}

func (e *end) onFailedSend(payload []byte) {
	// A link whose session ends inside a request hands its sends back at once, and its last frames as the budget allows.
	expired := e == e.link.client && e.link.stack.sasl && e.link.mayOutliveSession()
	must(e.conn == nil || e.stackClosed || e.conn.Forsaken() || expired, "a send of %s fails while the link lives", e)
	e.takeBack(payload)
	e.link.Seen["failed sends"]++
}

func (e *end) takeBack(payload []byte) {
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
	must(bytes.Equal(payload, e.peer.sends[e.received].payload), "%s receives a frame that is damaged or out of order", e)
	e.received, e.receivedIn, e.heardAt = e.received+1, e.app.polls, e.link.net.Now()
	e.link.Seen["frames"]++
}

func (e *end) onDisconnected(d selector.Disconnect) {
	must(e.open(), "%s is Disconnected twice, or after its caller closed it", e)
	e.failure = d.Err
	must(e.hasExcuse(), "%s is Disconnected without good reason: %v", e, d.Err)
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

// hasExcuse reports whether what has befallen the link explains its failure. The network never changes a
// byte, so no cause that means a malformed stream has one.
func (e *end) hasExcuse() bool {
	l, options, now := e.link, e.app.options, e.link.net.Now()
	provoked := e.provoked || e.conn == nil && l.severed
	switch e.failure.Cause {
	case linkerr.Aborted:
		return e.aborted
	case linkerr.Closed, linkerr.PeerNotTLS, linkerr.PeerRequiresSASL: // The last two are guesses from a close.
		return provoked
	case linkerr.SessionExpired:
		return l.stack.sasl && (provoked || l.mayOutliveSession())
	case linkerr.Idle:
		return e.ready && now-e.heardAt >= options.IdleTimeout
	case linkerr.Timeout:
		if e.ready {
			return l.tinyBudget && options.FrameTimeout < patient
		}
		return e.maySetUpTimeOut()
	case linkerr.BadCredentials, linkerr.UnknownCA, linkerr.CertInvalid:
		return l.doomed
	case linkerr.Refused: // It is the first address's failure.
		return provoked && l.number%2 == 1
	default:
		return false
	}
}

// maySetUpTimeOut reports whether a link that is not ready has had its time.
func (e *end) maySetUpTimeOut() bool {
	l, options, now := e.link, e.app.options, e.link.net.Now()
	switch {
	case e == l.server:
		evicted := options.MaxPendingLinks > 0
		return evicted || now-e.beganAt >= options.SetupTimeout
	case l.oneSetUp && !l.dialled: // The link ahead of it may have had no answer.
		return now-e.beganAt >= options.SetupTimeout/2
	case l.slowWork: // The lookup counts too.
		return now-e.beganAt >= options.SetupTimeout
	default: // The wait in the queue does not.
		return now-l.dialledAt >= options.SetupTimeout
	}
}

// checkCalm is for when all trouble is long over, and no patient timeout has run out.
func (l *link) checkCalm() {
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
			must(e.peer.received == len(e.sends), "%s has received %d frames of %d", e.peer, e.peer.received, len(e.sends))
			l.Seen["complete deliveries"]++
		}
	}
}

// undisturbed reports whether nothing but a close after a flush can have ended the link.
func (l *link) undisturbed() bool {
	ended := l.client.closed || l.server.closed || l.client.aborted || l.server.aborted
	return !slices.Contains([]bool{ended, l.severed, l.doomed, l.hasty, l.mayOutliveSession()}, true)
}

// checkOver is for when every timeout has run out.
func (e *end) checkOver() {
	must(!e.open(), "%s never ends", e)
	must(e.returned == len(e.sends), "%s never hands a send back", e)
}
