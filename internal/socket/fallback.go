package socket

import (
	"net/netip"
	"time"

	"github.com/klink/klink/linkerr"
)

// Fallback tries the addresses of one host name in order. Both selectors and dialers use it.
type Fallback struct {
	// Untried are the addresses that are left, in order.
	Untried []netip.AddrPort
	// Failure is the most useful error so far.
	Failure *linkerr.Error
}

// Next removes the first untried address, and returns it with the time at which to give up on it. Each untried
// address gets an equal share of the time until deadline. For the last address, giveUpAt is zero.
func (f *Fallback) Next(now, deadline time.Time) (addr netip.AddrPort, giveUpAt time.Time) {
	if len(f.Untried) > 1 {
		giveUpAt = now.Add(deadline.Sub(now) / time.Duration(len(f.Untried)))
	}
	addr, f.Untried = f.Untried[0], f.Untried[1:]
	return addr, giveUpAt
}

// Failed records why a connect failed. The first error is kept, unless a later connect is refused. A refusal is more
// useful than, for example, "unreachable" from an address family that this machine lacks.
func (f *Fallback) Failed(err error) {
	if failure := ExplainConnect(err); f.Failure == nil || failure.Cause == linkerr.Refused {
		f.Failure = failure
	}
}
