package saslsession

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"time"

	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/linkerr"
)

const (
	// MaxStaged is how much input a client buffers for an application that is not reading. At this limit the client
	// stops reading too.
	MaxStaged = 256 << 10
	// maxAdmitted limits the bytes that one call of Admit scans. Bytes that the layer below does not accept are scanned
	// again in the next call.
	maxAdmitted = 256 << 10

	correlationIDSize = 4
)

// Traffic tracks the application's frames on a client's link. It knows which requests are unanswered and where each
// frame ends. A renewal needs that to avoid splitting a request, and to tell its own replies from the application's.
// Traffic does no I/O.
type Traffic struct {
	backlog backlog
	in      framing.Cursor

	renewing bool
	ownID    int32             // the renewal's correlation id
	head     []byte            // the start of a frame whose correlation id has not arrived yet
	own      framing.Assembler // a partly read reply to the renewal
	reply    []byte            // a complete reply to the renewal, until TakeReply
	staged   buffer.Chain      // input that was read for the application, until TakeStaged
}

// NewTraffic returns the Traffic of a link that has just logged in.
func NewTraffic() *Traffic {
	return &Traffic{backlog: backlog{pace: initialPace, unusedIDs: [2]int32{rand.Int32(), rand.Int32()}}}
}

// BetweenRequests reports whether the last request has been written completely.
func (t *Traffic) BetweenRequests() bool { return t.backlog.out.Between() }

// AwaitsReply reports whether any request is still waiting for all or part of its reply.
func (t *Traffic) AwaitsReply() bool { return t.backlog.awaited > 0 }

// HasUnconfirmed reports whether requests that get no reply have been written since the last reply of any kind.
func (t *Traffic) HasUnconfirmed() bool { return t.backlog.unconfirmed > 0 }

// Settled reports whether the link can end without losing a reply, as far as the client can tell.
func (t *Traffic) Settled() bool {
	awaited := t.backlog.awaited
	if !t.BetweenRequests() && t.backlog.lastAwaited {
		awaited-- // The broker cannot answer half a request.
	}
	return awaited <= 0 && t.in.Between() && t.HasRoom()
}

// Fits reports whether the broker will read a request that is written now before limit.
func (t *Traffic) Fits(now, limit time.Time) bool { return t.backlog.fits(now, limit) }

// Admit returns p up to the first request that the broker might not read before limit.
func (t *Traffic) Admit(p []byte, now, limit time.Time) []byte {
	trial := t.backlog
	return p[:trial.add(p[:min(len(p), maxAdmitted)], now, &limit)]
}

// Wrote records application bytes that the layer below has accepted.
func (t *Traffic) Wrote(p []byte, now time.Time) { t.backlog.add(p, now, nil) }

// Passed records input that went straight to the application, which is the case outside a renewal.
func (t *Traffic) Passed(p []byte) { t.backlog.replied(t.in.Advance(p)) }

// BeginRenewal returns the correlation id for the renewal's requests. Until EndRenewal, the caller must pass all input
// to Demultiplex.
func (t *Traffic) BeginRenewal() int32 {
	t.renewing, t.ownID = true, t.backlog.unusedIDs[0]
	return t.ownID
}

// EndRenewal ends the demultiplexing. The application must read the staged input before any new input. EndRenewal
// returns an error if the server has sent, or begun to send, an extra reply to the renewal.
func (t *Traffic) EndRenewal() error {
	t.stage(t.head)
	t.renewing, t.head = false, nil
	if t.reply != nil || t.own.Partial() {
		return errUnaskedReply()
	}
	return nil
}

// Demultiplex keeps a renewal's reply for TakeReply, and stages the application's replies for TakeStaged.
func (t *Traffic) Demultiplex(p []byte) error {
	for t.renewing && len(p) > 0 {
		n, err := t.demultiplexSome(p)
		if err != nil {
			return err
		}
		p = p[n:]
	}
	t.stage(p)
	return nil
}

func (t *Traffic) demultiplexSome(p []byte) (taken int, err error) {
	switch {
	case t.own.Partial():
		return t.feedOwn(p)
	case !t.in.Between():
		part := t.in.Within(p)
		t.stage(part)
		return len(part), nil
	}
	t.head = append(t.head, p[0])
	start, ok := framing.Peek(t.head, correlationIDSize)
	if !ok {
		return 1, nil
	}
	if len(start) == correlationIDSize && int32(binary.BigEndian.Uint32(start)) == t.ownID {
		_, err = t.feedOwn(t.head)
	} else {
		t.stage(t.head)
	}
	t.head = t.head[:0]
	return 1, err
}

func (t *Traffic) feedOwn(p []byte) (int, error) {
	frame, taken, err := t.own.Feed(p, MaxFrameSize)
	if err != nil {
		return taken, ExplainFrame(err)
	}
	if frame == nil {
		return taken, nil
	}
	defer frame.Release()
	if t.reply != nil {
		return taken, errUnaskedReply()
	}
	t.reply = bytes.Clone(frame.B)
	return taken, nil
}

func errUnaskedReply() error {
	return linkerr.Errorf(linkerr.Protocol, "the server sent a SASL reply that was not asked for")
}

func (t *Traffic) stage(p []byte) {
	t.Passed(p)
	t.staged.Append(p)
}

// TakeReply returns the renewal's reply, if it has arrived.
func (t *Traffic) TakeReply(now time.Time) (reply []byte, ok bool) {
	if reply, t.reply = t.reply, nil; reply != nil {
		t.backlog.renewalReplied(now)
	}
	return reply, reply != nil
}

// HasReply reports whether TakeReply would return one.
func (t *Traffic) HasReply() bool { return t.reply != nil }

// HasRoom reports whether more input may be staged.
func (t *Traffic) HasRoom() bool { return t.staged.Len() < MaxStaged }

// HasStaged reports whether input is waiting for the application.
func (t *Traffic) HasStaged() bool { return t.staged.Len() > 0 }

// TakeStaged moves staged input into p, and returns how many bytes.
func (t *Traffic) TakeStaged(p []byte) int { return t.staged.Take(p) }

// Held returns how many bytes of memory the buffered input uses.
func (t *Traffic) Held() int { return t.staged.Held() + t.own.Held() }

// Release frees the buffered input.
func (t *Traffic) Release() {
	t.own.Reset()
	t.staged.Reset()
}
