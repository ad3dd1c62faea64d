package saslsession

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"

	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/linkerr"
)

// MaxStaged bounds the replies that a renewal sets aside for an application that is not reading. It is above
// the largest frame that Kafka's defaults allow.
const MaxStaged = 128 << 20

const correlationIDSize = 4

// Traffic is a client's view of the application's frames, which a renewal must neither split nor take for
// its own. It does no I/O.
type Traffic struct {
	out, in framing.Cursor
	// unused has ids that no request has had since they were drawn, the older first. An id is replaced as
	// soon as the application uses it, so no list of requests is needed: the older could be in flight only
	// if the application hit both random ids within one round trip.
	unused [2]int32

	ownID  int32
	head   []byte // of a frame whose owner is not known yet
	own    framing.Assembler
	reply  []byte
	staged buffer.Chain
}

// NewTraffic returns the view of a link that has just logged in.
func NewTraffic() *Traffic { return &Traffic{unused: [2]int32{rand.Int32(), rand.Int32()}} }

// BetweenRequests reports whether a renewal can start.
func (t *Traffic) BetweenRequests() bool { return t.out.Between() }

// UpToBoundary returns as much of p as can be written without starting another request.
func (t *Traffic) UpToBoundary(p []byte) []byte { return t.out.Within(p) }

// Wrote notes bytes of the application's that have gone out.
func (t *Traffic) Wrote(p []byte) {
	t.out.Advance(p, func(start [8]byte) {
		for id := int32(binary.BigEndian.Uint32(start[4:])); id == t.unused[0] || id == t.unused[1]; {
			if id == t.unused[0] {
				t.unused[0] = t.unused[1]
			}
			t.unused[1] = rand.Int32()
		}
	})
}

// Passed notes input that went straight to the application, as it does outside a renewal.
func (t *Traffic) Passed(p []byte) { t.in.Advance(p, nil) }

// BeginRenewal returns the correlation id for its requests. Until EndRenewal, all input goes to Sift.
func (t *Traffic) BeginRenewal() int32 {
	t.ownID = t.unused[0]
	return t.ownID
}

// EndRenewal lets input pass again, behind what is staged.
func (t *Traffic) EndRenewal() error {
	t.stage(t.head)
	t.head = nil
	if t.reply != nil || t.own.Partial() {
		return errUnaskedReply()
	}
	return nil
}

// Sift keeps the renewal's reply for TakeReply, and stages the application's for TakeStaged.
func (t *Traffic) Sift(p []byte) error {
	for len(p) > 0 {
		n, err := t.siftSome(p)
		if err != nil {
			return err
		}
		p = p[n:]
	}
	if t.staged.Len() > MaxStaged {
		failure := linkerr.Errorf(linkerr.FrameTooLarge, "more than %d bytes of replies are unread, and a renewal waits behind them", MaxStaged)
		failure.Hint, failure.Retriable = "read replies sooner, or ask for less at a time", true
		return failure
	}
	return nil
}

func (t *Traffic) siftSome(p []byte) (taken int, err error) {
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
	t.in.Advance(p, nil)
	t.staged.Append(p)
}

// TakeReply returns the renewal's reply, if it has arrived.
func (t *Traffic) TakeReply() (reply []byte, ok bool) {
	reply, t.reply = t.reply, nil
	return reply, reply != nil
}

// HasReply reports whether TakeReply would return one.
func (t *Traffic) HasReply() bool { return t.reply != nil }

// HasStaged reports whether input is waiting for the application.
func (t *Traffic) HasStaged() bool { return t.staged.Len() > 0 }

// TakeStaged moves staged input into p, and returns how many bytes.
func (t *Traffic) TakeStaged(p []byte) int { return t.staged.Take(p) }

// Release drops what is held.
func (t *Traffic) Release() {
	t.own.Reset()
	t.staged.Reset()
}
