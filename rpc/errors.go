package rpc

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/internal/hostport"
	"github.com/klink/klink/internal/text"
)

// Targets for [errors.Is]. The error of a call wraps its reason: ErrNoCommonVersion, ErrClosed, the context's error, or
// the [*linkerr.Error] of its link. If the request was not sent, the error matches ErrNotSent as well.
var (
	// ErrNotSent means that no byte of the request has left this process, so it is safe to send again.
	// After any other error the broker may have acted on the request.
	ErrNotSent = errors.New("the request was not sent")
	// ErrNoCommonVersion means that the broker does not support the request in any version that can be used for it.
	ErrNoCommonVersion = errors.New("no common version")
	// ErrClosed means that the client has been closed.
	ErrClosed = errors.New("the client is closed")
)

// callError is the only error that a call returns.
type callError struct {
	name, addr string
	sent       bool
	reason     error
}

func (c *call) explain(reason error) error {
	name := "a request"
	if !isNil(c.request) {
		name = kmsg.NameForKey(c.request.Key())
	}
	return &callError{name: name, addr: c.addr, sent: c.link != nil, reason: reason}
}

func (e *callError) Error() string {
	outcome := "was not sent to"
	if e.sent {
		outcome = "may have reached"
	}
	addr := hostport.WithoutUserInfo(e.addr)
	reason := strings.Replace(e.reason.Error(), "klink: "+addr+": ", "", 1) // A link's error starts the same way.
	return text.Printable(fmt.Sprintf("klink: %s %s %s: %s", e.name, outcome, addr, reason))
}

func (e *callError) Is(target error) bool { return target == ErrNotSent && !e.sent }

func (e *callError) Unwrap() error { return e.reason }
