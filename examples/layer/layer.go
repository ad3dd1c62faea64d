package main

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// proxyLayer sends a PROXY protocol header, version 1, at the start of a link. It embeds the layer below, which
// provides the other methods.
type proxyLayer struct {
	transport.Layer
	unsent []byte
	err    error
}

// announce returns a layer that tells the peer that the link is made on behalf of source.
func announce(source netip.AddrPort) transport.Wrapper {
	return func(lower transport.Layer, link transport.Link) transport.Layer {
		header, err := proxyHeader(source, link.Remote)
		return &proxyLayer{Layer: lower, unsent: header, err: err}
	}
}

// Prepare sends the header. The layers above start only after it reports ready, so the header is always sent first.
func (l *proxyLayer) Prepare(time.Time) (ready bool, err error) {
	if l.err != nil {
		return false, l.err
	}
	for len(l.unsent) > 0 {
		n, err := l.Write(l.unsent)
		if errors.Is(err, transport.ErrWouldBlock) {
			return false, nil // Status asks the selector to call Prepare again when the socket is writable.
		}
		if err != nil {
			return false, fmt.Errorf("send the PROXY header: %w", err)
		}
		l.unsent = l.unsent[n:]
	}
	return true, nil
}

// Status waits for a writable socket only while some of the header is unsent. A socket is nearly always writable, so
// waiting for that afterwards would put the selector in a busy loop.
func (l *proxyLayer) Status(want transport.Interest) transport.Status {
	if len(l.unsent) > 0 {
		want = transport.Write
	}
	return l.Layer.Status(want)
}

func proxyHeader(source, destination netip.AddrPort) ([]byte, error) {
	from, to := source.Addr().Unmap().WithZone(""), destination.Addr().Unmap().WithZone("")
	var family string
	switch {
	case from.Is4() && to.Is4():
		family = "TCP4"
	case from.Is6() && to.Is6():
		family = "TCP6"
	default:
		return nil, linkerr.Errorf(linkerr.Config, "a PROXY header needs one address family, not %v and %v", from, to)
	}
	return fmt.Appendf(nil, "PROXY %s %v %v %d %d\r\n", family, from, to, source.Port(), destination.Port()), nil
}
