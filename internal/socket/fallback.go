package socket

import (
	"net/netip"
	"time"

	"github.com/klink/klink/linkerr"
)

// Fallback is the order in which the addresses of one name are tried, for selectors and dialers alike.
type Fallback struct {
	// Untried are the addresses that are left, in order.
	Untried []netip.AddrPort
	// Failure is the most useful error so far.
	Failure *linkerr.Error
}

// Next takes an address, and returns when to give it up: each untried address gets an equal share of the time until
// deadline. That time is zero for the last address.
func (f *Fallback) Next(now, deadline time.Time) (addr netip.AddrPort, giveUpAt time.Time) {
	if len(f.Untried) > 1 {
		giveUpAt = now.Add(deadline.Sub(now) / time.Duration(len(f.Untried)))
	}
	addr, f.Untried = f.Untried[0], f.Untried[1:]
	return addr, giveUpAt
}

// Failed notes why a connect failed. A refusal says more than "unreachable" from an address family that this
// machine lacks, so it replaces an earlier error.
func (f *Fallback) Failed(err error) {
	if failure := ExplainConnect(err); f.Failure == nil || failure.Cause == linkerr.Refused {
		f.Failure = failure
	}
}
