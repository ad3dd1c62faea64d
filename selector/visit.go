package selector

import (
	"slices"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/socket/setups"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector/internal/frames"
	"github.com/klink/klink/transport"
)

// framesPerPoll is the most frames that one poll returns for one link, so that a flood of small frames on one link does
// not delay the others.
const framesPerPoll = 1024

// visit does all the work that a link can do without blocking. The order of its steps matters:
//
//  1. Continue the name lookup and the TCP connect.
//  2. Prepare the channel, which continues the handshake and the login.
//  3. If the channel is ready, write frames and then read frames. If the link has failed, first read the frames that
//     arrived before the failure.
//  4. Add whole frames to the results. A link that has closed may still have some.
//  5. End the link if its deadline has passed. This follows the I/O, because I/O postpones the idle deadline.
//  6. Add finished sends to the results. This follows the read, because TLS can flush output when it reads. It also
//     follows step 5, because the end of a link fails its sends.
//  7. Arrange the next visit, or report the end of the link. This comes last, so that Disconnected follows all of the
//     link's frames and sends.
func (l *link) visit(s *Selector, now time.Time) {
	c := &l.channel
	if l.dialing != nil {
		s.connect(l, now)
	}
	preparing := c.State() == channel.Preparing
	c.Prepare(now)
	if c.State() == channel.Ready {
		if preparing {
			s.becomeReady(l, now)
		}
		s.layerMemory.setStepSize(l)
		l.frames.Write(now)
		if c.State() == channel.Ready && c.Err() != nil {
			l.frames.ReadRest(now)
		}
		s.read(l, now)
	}
	s.deliver(l, now)
	if !l.timerRunning(now) && s.overdue(l, now) {
		s.expire(l, now)
	}
	if l.setup != nil {
		l.record.ReportStages(&l.channel)
	}
	s.handBackSends(l)
	if l.closing && l.frames.Sends() == 0 {
		s.linger(l, now)
		return
	}
	s.finishVisit(l, now)
}

// becomeReady ends the set-up of a link whose channel has just become ready, and lists the link in Ready.
func (s *Selector) becomeReady(l *link, now time.Time) {
	l.mayHoldInput = true
	l.frames.MarkActive(now)
	if l.origin != nil {
		l.origin.readyAt = now
	}
	s.endSetup(l, setups.Ready, now)
	peer := l.channel.Peer()
	l.buffersInLayers = peer.Encrypted || peer.SASL != nil
	l.record.ReportStages(&l.channel)
	l.record.Ready(peer, now)
	if !l.closing {
		s.gathering.Ready = append(s.gathering.Ready, Event{ID: l.id})
	}
}

// wantsFrames reports whether the link should read. A link that waits for memory never reads. Otherwise:
//
//   - A link does not read while it is muted or has staged frames. TCP then slows down a peer that sends faster than
//     the caller polls.
//   - A closing link always reads. Otherwise its peer could block in a write while we wait for that peer to read.
//   - A link that has the overdraft reads its frame to the end, because other frames wait for the overdraft.
func (l *link) wantsFrames() bool {
	return l.paused == nil && (l.closing || !l.muted && l.frames.Staged() == 0 || l.frames.Overdrawn())
}

// frameShare returns how many staged frames are enough for the link to stop reading. One poll delivers at most that
// many.
func (s *Selector) frameShare(l *link) int {
	if s.options.OneFramePerPoll || l.muted {
		return 1
	}
	return framesPerPoll
}

// read stages frames from a ready link. If the link has input and the budget has no room for it, read pauses the link.
// A link that has already delivered frames in this poll does not read again until the next poll.
func (s *Selector) read(l *link, now time.Time) {
	if !l.wantsFrames() || l.deliveredIn == s.polls {
		return
	}
	if l.closing {
		l.frames.Discard()
		return
	}
	// The poller returns events in batches, so a peer that seems stalled may have sent input that the poller has not
	// reported yet. Try a read before that peer is evicted.
	seemsStalled := l.stalls != nil && l.stalls.receiving.expired(s.options.FrameTimeout, now)
	if l.ready == 0 && !l.mayHoldInput && !seemsStalled {
		return // If the layers got input during this visit, finishVisit schedules another visit.
	}
	// If the budget has room, a readable socket is reason enough to read, because a read that finds nothing is
	// harmless. A pause is not harmless, so pause the link only if its layers confirm that there is input, or its peer
	// seems stalled.
	need := l.frames.Need()
	readable := need == frames.NeedsNothing && l.ready&transport.Read != 0
	switch {
	case !readable && !seemsStalled && !l.hasInput():
	case need != frames.NeedsNothing:
		l.budget.enqueue(l, need)
	default:
		l.frames.Read(s.frameShare(l), now)
	}
}

// hasInput asks the layers whether a read can make progress.
func (l *link) hasInput() bool {
	status := l.frames.Status(true)
	return status.Input || status.Socket&l.ready != 0
}

// deliver moves staged frames to the results, at most once in each poll. It drops those of a closing link.
func (s *Selector) deliver(l *link, now time.Time) {
	if l.closing {
		l.frames.DropStaged()
	}
	if l.muted || l.deliveredIn == s.polls || l.frames.Staged() == 0 {
		return
	}
	l.deliveredIn = s.polls
	l.stalls.stopReceiving()
	counted := s.counts.of(l)
	for frame := range l.frames.Receive(s.frameShare(l), now) {
		r := extend(&s.gathering.Receives)
		r.ID, r.Payload, r.frame = l.id, frame.Payload, frame.Buffer
		counted.Received(frame.Payload)
		l.received++
	}
}

// handBackSends moves the link's finished sends to Sent and FailedSends.
func (s *Selector) handBackSends(l *link) {
	if l.frames.Sends() == 0 {
		return
	}
	sent, failed := l.frames.Finished()
	if len(sent)+len(failed) == 0 {
		return
	}
	l.stalls.stopSending()
	l.sent += uint64(len(sent))
	listSends(&s.gathering.Sent, l.id, sent)
	listSends(&s.gathering.FailedSends, l.id, failed)
	counted := s.counts.of(l)
	for i := range sent {
		counted.Sent(sent[i].Payload)
	}
	l.frames.Forget(len(sent) + len(failed))
}

func listSends(list *[]Send, id string, sends []frames.Send) {
	for i := range sends {
		listed := extend(list)
		listed.ID, listed.Payload, listed.frame = id, sends[i].Payload, sends[i].Frame
	}
}

// finishVisit is the last step of a visit. It asks the layers what the link waits for, and checks for a stalled peer.
// If the link has closed and has no frame left to deliver, finishVisit reports its end. Otherwise it arranges the next
// visit: by poller interest, by a timer, or at once if the link has input left.
func (s *Selector) finishVisit(l *link, now time.Time) {
	c := &l.channel
	status := l.frames.Status(l.wantsFrames())
	if l.dialing != nil {
		status = l.dialing.status()
	}
	if stalled := s.checkStalls(l, status.Socket, now); stalled != nil {
		c.Fail(stalled, now)
		l.visit(s, now)
		return
	}
	// The interest rarely changes. Checking that first saves the cache miss of asking the socket for its descriptor.
	if l.socket != nil && c.State() != channel.Closed && !l.watches(status.Socket) {
		if err := s.watch(&l.task, l.socket.FD(), status.Socket); err != nil {
			c.Fail(err, now)
			s.schedule(&l.task)
			return
		}
	}
	if c.State() == channel.Closed {
		// The caller has failed the link. Report its end now, but let its socket linger.
		if l.aborted && l.socket != nil && c.Err() == nil {
			l.record.Closed(s.reportEnd(l), now)
			s.beginClosing(l)
			return
		}
		_ = s.closeSocket(l) // The caller needs the link's own failure, not an error from the close.
		l.budget.dequeue(l, now)
		s.layerMemory.note(l, 0)
		l.frames.DropUnfinished()
		s.handBackSends(l) // The link may have failed in Status.
		if l.frames.Staged() == 0 {
			s.forget(l, s.reportEnd(l))
			return
		}
	}
	l.mayHoldInput = status.Input
	if status.Input || l.frames.Staged() > 0 && !l.muted {
		s.schedule(&l.task)
	}
	if l.pending != nil {
		s.admission.noteVisit(l, now)
		s.evictLargeLogins(now)
	}
	if status.Held != l.heldByLayers && c.Ready() {
		s.layerMemory.note(l, status.Held)
		s.evictLargestHolders(now)
	}
	due := earliest(s.deadline(l), status.Deadline)
	if l.stalls != nil {
		due = earliest(due, l.stalls.due(s.options.FrameTimeout))
	}
	s.scheduleBy(&l.task, due)
}

// reportEnd lists the link in Disconnected, and returns its error.
func (s *Selector) reportEnd(l *link) *linkerr.Error {
	if l.setup != nil && l.setup.connectedIn == s.polls {
		// The link connected in this same poll. Remove it from Connected, since the caller could not use it.
		s.gathering.Connected = slices.DeleteFunc(s.gathering.Connected, func(e Event) bool { return e.ID == l.id })
	}
	info, err := l.info(), l.explainClose(l.channel.Err())
	if l.dropped != nil {
		err = l.dropped.At(info.Peer.Addr, linkerr.StageData)
	}
	ended := Disconnect{ID: l.id, Err: err, Info: info, origin: l.origin}
	s.gathering.Disconnected = append(s.gathering.Disconnected, ended)
	l.record.ReportStages(&l.channel)
	s.maybeResetBackoff(l)
	return err
}
