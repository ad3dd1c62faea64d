package probe

import (
	"cmp"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/internal/kafkawire"
	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

// firstCorrelationID is the bytes CR LF CR LF. Some HTTP servers answer nothing until they have read the end of
// a line, and their answer is what shows that they are not Kafka.
const firstCorrelationID = 0x0d0a0d0a

// talk is one connection, and the requests made on it one at a time. Each opens with ApiVersions v0, which
// any listener answers. No tagged field of a reply is decoded, since those cost far more to decode than
// they take to send.
type talk struct {
	// onReady may be nil.
	onReady func()
	// onVersions goes on from the first reply, by a call of ask or end.
	onVersions func(*kmsg.ApiVersionsResponse)
	// onEnd is called once, with nil if nothing failed.
	onEnd func(*linkerr.Error)

	run   *run
	id    string
	began time.Time
	info  selector.Info
	// isKafka is set once ApiVersions has been answered.
	isKafka bool

	correlationID int32
	awaited       kmsg.Response
	onReply       func()
}

func (t *talk) isOpen() bool { return t.run.talks[t.id] != nil }

// refresh brings info up to date, if the selector still has the link.
func (t *talk) refresh() {
	if info, ok := t.run.sel.Info(t.id); ok {
		t.info = info
	}
}

func (t *talk) ready() {
	if t.onReady != nil {
		t.onReady()
	}
	var versions kmsg.ApiVersionsResponse
	t.ask(&kmsg.ApiVersionsRequest{}, &versions, func() {
		if versions.ErrorCode != 0 {
			t.end(saslsession.VersionsRefused(versions.ErrorCode))
			return
		}
		t.isKafka = true
		t.onVersions(&versions)
	})
}

// ask sends request, and calls then once reply is filled in.
func (t *talk) ask(request kmsg.Request, reply kmsg.Response, then func()) {
	reply.SetVersion(request.GetVersion())
	t.correlationID = max(t.correlationID+1, firstCorrelationID)
	t.awaited, t.onReply = reply, then
	formatter := kmsg.NewRequestFormatter(kmsg.FormatterClientID(cmp.Or(t.run.config.ClientID, "klink")))
	frame := formatter.AppendRequest(nil, request, t.correlationID)
	// An unknown id is a link that has ended, as the same poll goes on to say.
	if err := t.run.sel.Send(t.id, frame[framing.HeaderSize:]); err != nil && !errors.Is(err, selector.ErrUnknownID) {
		t.end(linkerr.Errorf(linkerr.Protocol, "the peer answered before it was asked: %w", err))
	}
}

func (t *talk) receive(frame []byte) {
	switch err := kafkawire.ReadResponse(frame, t.correlationID, t.awaited); {
	case err == nil:
		t.onReply()
	case t.isKafka:
		t.end(linkerr.Errorf(linkerr.Protocol, "a later reply cannot be read: %w", err))
	default:
		t.end(linkerr.Errorf(linkerr.PeerNotKafka, "the reply to ApiVersions cannot be read: %w", err))
	}
}

// end closes the connection. Only the first call counts.
func (t *talk) end(failure *linkerr.Error) {
	if !t.isOpen() {
		return
	}
	t.refresh()
	delete(t.run.talks, t.id)
	_ = t.run.sel.CloseLink(t.id) // It may have ended by itself.
	t.onEnd(failure)
}
