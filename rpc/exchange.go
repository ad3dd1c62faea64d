package rpc

import (
	"bytes"
	"encoding/binary"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/internal/kafkawire"
	"github.com/klink/klink/linkerr"
)

// usualRequestSize saves most requests from growing their buffer.
const usualRequestSize = 128

// advance gives waiting calls to a link while it has room for them.
func (p *loop) advance(l *link, now time.Time) {
	for l.state == open && !l.lost && l.waiting.Len() > 0 && max(len(l.awaited), len(l.unwritten)) < p.maxInFlight {
		c := l.nextWaiting()
		if err := p.start(l, c, now); err != nil {
			c.finish(nil, err)
		}
	}
	p.watch(l)
}

// start sends a call's request. After an error, nothing has been sent.
func (p *loop) start(l *link, c *call, now time.Time) error {
	if err := c.ctx.Err(); err != nil {
		return err
	}
	version, err := l.chooseVersion(c.request)
	if err != nil {
		return err
	}
	request := inVersion(c.request, version)
	err = p.send(l, request, awaited{
		call: c, timeout: p.requestTimeout + waitOf(request), maxReplySize: int64(p.maxReplySize) + recordsOf(request),
	}, now)
	if err == nil {
		l.tookCall = true
		l.fetchSession.note(request)
		c.link, c.correlationID, c.response = l, l.lastCorrelationID, request.ResponseKind()
	}
	return err
}

// send gives a request to the selector, and notes what the link must wait for.
func (p *loop) send(l *link, request kmsg.Request, reply awaited, now time.Time) error {
	l.lastCorrelationID = (l.lastCorrelationID + 1) & math.MaxInt32
	frame := p.formatter.AppendRequest(make([]byte, 0, usualRequestSize), request, l.lastCorrelationID)
	payload := frame[framing.HeaderSize:]
	if err := p.sel.Send(l.addr, payload); err != nil {
		return err
	}
	if len(l.awaited)+len(l.unwritten) == 0 {
		l.since = now
	}
	if kind, _, _ := kafkawire.Classify(payload); kind == kafkawire.Unanswered {
		l.unwritten = append(l.unwritten, reply.call)
		return nil
	}
	if len(l.awaited) == 0 {
		l.since = now
	}
	reply.key, reply.correlationID = request.Key(), l.lastCorrelationID
	l.unwritten, l.awaited = append(l.unwritten, nil), append(l.awaited, reply)
	return nil
}

// written notes that the kernel has the oldest payload of a link.
func (p *loop) written(l *link, now time.Time) {
	shift(&l.unwritten).finish(nil, nil)
	// While a reply is due, only a reply counts as progress: the kernel also takes bytes for a peer that has stalled.
	if len(l.awaited) == 0 {
		l.since = now
	}
	p.advance(l, now)
}

// receive takes a frame as the reply to the oldest request of a link.
func (p *loop) receive(l *link, frame []byte, now time.Time) {
	if l.state == failing {
		return
	}
	if failure := checkOrder(frame, l.awaited); failure != nil {
		p.fail(l, failure)
		return
	}
	request := shift(&l.awaited)
	l.since = now
	switch {
	case l.state == negotiating:
		p.finishNegotiation(l, frame)
	case int64(len(frame)) > request.maxReplySize:
		failure := linkerr.Errorf(linkerr.FrameTooLarge,
			"the reply has %d bytes, and the limit is %d", len(frame), request.maxReplySize)
		failure.Hint = "raise the limit with rpc.WithMaxReplySize, or ask for less data at a time"
		request.call.finish(nil, failure.At(l.addr, linkerr.StageData))
	case request.call.pending():
		// A decoded reply points into its frame, and the next poll reuses the selector's.
		request.call.finish(bytes.Clone(frame), nil)
	}
	p.advance(l, now)
}

func checkOrder(frame []byte, requests []awaited) *linkerr.Error {
	const correlationIDSize = 4
	switch {
	case len(requests) == 0:
		return linkerr.Errorf(linkerr.Protocol, "the peer sent a frame that answers no request")
	case len(frame) < correlationIDSize:
		return linkerr.Errorf(linkerr.Protocol, "the peer sent a frame of %d bytes, too short for a reply", len(frame))
	}
	oldest := requests[0]
	if got := int32(binary.BigEndian.Uint32(frame)); got != oldest.correlationID {
		wrong := kafkawire.WrongIDError{Got: got, Want: oldest.correlationID}
		return linkerr.Errorf(linkerr.Protocol, "the reply to %s cannot be read: %w", kmsg.NameForKey(oldest.key), wrong)
	}
	return nil
}
