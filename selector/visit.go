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

// framesPerPoll is one link's share of a poll, so that a flood of small frames holds up no other.
const framesPerPoll = 1024

// visit takes a link as far as it can go without blocking. In order, it:
//
//  1. goes on with the name lookup and the connect;
//  2. prepares the channel;
//  3. writes and reads frames, if the channel is ready, and hands over those that are whole;
//  4. ends a link whose time is up;
//  5. hands back the sends that are finished;
//  6. arranges the next visit, or reports the end of the link.
func (s *Selector) visit(l *link, now time.Time) {
	c := &l.channel
	if l.dialing != nil {
		s.connect(l, now)
	}
	preparing := c.State() == channel.Preparing
	c.Prepare(now)
	if c.State() == channel.Ready {
		if preparing {
			s.turnReady(l, now)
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
	s.settle(l, now)
}

func (s *Selector) turnReady(l *link, now time.Time) {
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

// wantsFrames is false while frames are staged, so that TCP pushes back on a peer that outruns the caller.
// A closing link reads on, to keep its peer from blocking on a write while we wait for it to read.
// A frame that has the overdraft is read to its end, since other frames wait for that.
func (l *link) wantsFrames() bool {
	return l.paused == nil && (l.closing || !l.muted && l.frames.Staged() == 0 || l.frames.Overdrawn())
}

func (s *Selector) frameShare(l *link) int {
	if s.options.OneFramePerPoll || l.muted {
		return 1
	}
	return framesPerPoll
}

func (s *Selector) read(l *link, now time.Time) {
	if !l.wantsFrames() || l.deliveredIn == s.polls {
		return
	}
	if l.closing {
		l.frames.Discard()
		return
	}
	// The poller hands its events over in batches, so a peer that seems stalled may have sent more.
	seemsStalled := l.stalls != nil && l.stalls.receiving.expired(s.options.FrameTimeout, now)
	if l.ready == 0 && !l.mayHoldInput && !seemsStalled {
		return // If this visit has brought input after all, settle schedules another.
	}
	// A read that finds nothing is harmless, so a readable socket is reason enough. A pause needs the layers' word.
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

func (s *Selector) deliver(l *link, now time.Time) {
	if l.closing {
		l.frames.DropStaged()
	}
	if l.muted || l.deliveredIn == s.polls || l.frames.Staged() == 0 {
		return
	}
	l.deliveredIn = s.polls
	l.stalls.stopReceiving()
	receives, counted := s.gathering.Receives, s.counts.of(l)
	for frame := range l.frames.Receive(s.frameShare(l), now) {
		receives = append(receives, Receive{ID: l.id, Payload: frame.Payload, frame: frame.Buffer})
		counted.Received(frame.Payload)
		l.received++
	}
	s.gathering.Receives = receives
}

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
	s.gathering.Sent = appendSends(s.gathering.Sent, l.id, sent)
	s.gathering.FailedSends = appendSends(s.gathering.FailedSends, l.id, failed)
	counted := s.counts.of(l)
	for i := range sent {
		counted.Sent(sent[i].Payload)
	}
	l.frames.Forget(len(sent) + len(failed))
}

func appendSends(list []Send, id string, sends []frames.Send) []Send {
	for i := range sends {
		list = append(list, Send{ID: id, Payload: sends[i].Payload, frame: sends[i].Frame})
	}
	return list
}

// settle arranges the next visit, or reports the end of a link that has nothing left to hand over.
func (s *Selector) settle(l *link, now time.Time) {
	c := &l.channel
	status := l.frames.Status(l.wantsFrames())
	if l.dialing != nil {
		status = l.dialing.status()
	}
	if stalled := s.checkStalls(l, status.Socket, now); stalled != nil {
		c.Fail(stalled, now)
		s.visit(l, now)
		return
	}
	if l.socket != nil && c.State() != channel.Closed {
		if err := s.watch(&l.task, l.socket.FD(), status.Socket); err != nil {
			c.Fail(err, now)
			s.schedule(&l.task)
			return
		}
	}
	if c.State() == channel.Closed {
		if l.aborted && l.socket != nil && c.Err() == nil {
			l.record.Closed(s.reportEnd(l), now)
			s.beginClosing(l) // The socket lingers.
			return
		}
		_ = s.closeSocket(l) // The link's own failure is what the caller needs.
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
		// The caller has not heard of the connect yet, and could do nothing with it.
		s.gathering.Connected = slices.DeleteFunc(s.gathering.Connected, func(e Event) bool { return e.ID == l.id })
	}
	info, err := l.info(), l.explainClose(l.channel.Err())
	if l.dropped != nil {
		err = l.dropped.At(info.Peer.Addr, linkerr.StageData)
	}
	s.gathering.Disconnected = append(s.gathering.Disconnected, Disconnect{ID: l.id, Err: err, Info: info, origin: l.origin})
	l.record.ReportStages(&l.channel)
	s.judge(l)
	return err
}
