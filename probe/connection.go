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

// connection is one link to a port, on which requests are made one at a time. The first is always ApiVersions v0,
// which every listener answers. The probe decodes no tagged fields, because a small reply with many of them
// is very costly to decode.
type connection struct {
	// onReady may be nil.
	onReady func()
	// onVersions is called with the first reply. It must call ask or end.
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

func (conn *connection) isOpen() bool { return conn.run.conns[conn.id] != nil }

// refresh brings info up to date, if the selector still has the link.
func (conn *connection) refresh() {
	if info, ok := conn.run.sel.Info(conn.id); ok {
		conn.info = info
	}
}

func (conn *connection) ready() {
	if conn.onReady != nil {
		conn.onReady()
	}
	var versions kmsg.ApiVersionsResponse
	conn.ask(&kmsg.ApiVersionsRequest{}, &versions, func() {
		if versions.ErrorCode != 0 {
			conn.end(saslsession.VersionsRefused(versions.ErrorCode))
			return
		}
		conn.isKafka = true
		conn.onVersions(&versions)
	})
}

// ask sends request. When the answer arrives, ask fills in reply and calls the function then.
func (conn *connection) ask(request kmsg.Request, reply kmsg.Response, then func()) {
	reply.SetVersion(request.GetVersion())
	conn.correlationID = max(conn.correlationID+1, firstCorrelationID)
	conn.awaited, conn.onReply = reply, then
	formatter := kmsg.NewRequestFormatter(kmsg.FormatterClientID(cmp.Or(conn.run.config.ClientID, "klink")))
	frame := formatter.AppendRequest(nil, request, conn.correlationID)
	// ErrUnknownID means that the link has ended. The same poll reports that, so ignore the error here.
	err := conn.run.sel.Send(conn.id, frame[framing.HeaderSize:])
	if err != nil && !errors.Is(err, selector.ErrUnknownID) {
		conn.end(linkerr.Errorf(linkerr.Protocol, "the peer answered before it was asked: %w", err))
	}
}

func (conn *connection) receive(frame []byte) {
	switch err := kafkawire.ReadResponse(frame, conn.correlationID, conn.awaited); {
	case err == nil:
		conn.onReply()
	case conn.isKafka:
		conn.end(linkerr.Errorf(linkerr.Protocol, "a later reply cannot be read: %w", err))
	default:
		conn.end(linkerr.Errorf(linkerr.PeerNotKafka, "the reply to ApiVersions cannot be read: %w", err))
	}
}

// end closes the connection. Only the first call counts.
func (conn *connection) end(failure *linkerr.Error) {
	if !conn.isOpen() {
		return
	}
	conn.refresh()
	delete(conn.run.conns, conn.id)
	_ = conn.run.sel.CloseLink(conn.id) // It may have ended by itself.
	conn.onEnd(failure)
}
