package rpc

import (
	"container/list"
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/internal/kafkawire"
	"github.com/klink/klink/linkerr"
)

// call is one use of Request. The loop owns it from [loop.accept] until [call.finish]. The caller owns it
// before and after that.
type call struct {
	ctx     context.Context
	addr    string
	request kmsg.Request
	done    chan struct{}

	// queued is the call's element in [link.waiting], or nil.
	queued *list.Element
	// link is nil until the request has been sent on a link. The next two fields are set at the same time.
	link          *link
	correlationID int32
	response      kmsg.Response

	// finished is set together with frame and err. A Produce with acks=0 succeeds without a frame.
	finished bool
	frame    []byte
	err      error
}

// pending reports whether c still needs an outcome. A nil call stands for a request that no caller waits for.
func (c *call) pending() bool { return c != nil && !c.finished }

// finish hands the call back to its caller. Only the first outcome counts.
func (c *call) finish(frame []byte, err error) {
	if c.pending() {
		c.finished, c.frame, c.err = true, frame, err
		close(c.done)
	}
}

// decode fills in the response.
func (c *call) decode() *linkerr.Error {
	if c.frame == nil {
		return nil
	}
	frame := c.frame
	c.frame = nil // The link may refer to the call for a while longer.
	if err := kafkawire.ReadResponse(frame, c.correlationID, c.response); err != nil {
		name, version := kmsg.NameForKey(c.response.Key()), c.response.GetVersion()
		failure := linkerr.Errorf(linkerr.Protocol, "the reply to %s v%d cannot be read: %w", name, version, err)
		return failure.At(c.addr, linkerr.StageData)
	}
	return nil
}
