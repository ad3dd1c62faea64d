package transporttest

import (
	"crypto/tls"
	"slices"
	"time"

	"github.com/klink/klink/internal/testkit/conform"
	"github.com/klink/klink/transport"
)

var peerBelow = conform.Rule{Name: "peer-below", Advice: "start from the Peer of the layer below, and change only what your layer knows better"}

// over returns link with one more layer at the bottom of each end.
func over(link conform.Link, bottom transport.Wrapper) conform.Link {
	link.Client = append([]transport.Wrapper{bottom}, link.Client...)
	link.Server = append([]transport.Wrapper{bottom}, link.Server...)
	return link
}

// holding is a layer that always has something to tell, as TLS often does. It moves bytes to and from the
// socket in Prepare alone, and is for a sound connection, where the one error is ErrWouldBlock.
type holding struct {
	transport.Layer
	in, out []byte
}

func (h *holding) Prepare(time.Time) (bool, error) {
	if len(h.out) > 0 {
		n, _ := h.Layer.Write(h.out)
		h.out = h.out[n:]
	}
	if len(h.in) == 0 {
		h.in = make([]byte, 4096)
		n, _ := h.Layer.Read(h.in)
		h.in = h.in[:n]
	}
	return true, nil
}

func (h *holding) Read(p []byte) (int, error) {
	if len(h.in) == 0 {
		return 0, transport.ErrWouldBlock
	}
	n := copy(p, h.in)
	h.in = h.in[n:]
	return n, nil
}

func (h *holding) Write(p []byte) (int, error) {
	h.out = append(h.out, p...)
	return len(p), nil
}

func (h *holding) Status(want transport.Interest) transport.Status {
	if len(h.out) > 0 {
		want |= transport.Write
	}
	status := h.Layer.Status(want)
	status.Input = want&transport.Read != 0 && len(h.in) > 0
	status.Output = len(h.out) > 0
	status.Deadline = time.Now().Add(time.Hour)
	return status
}

func checkStatusPassesOn(w *conform.Watch, link conform.Link) {
	w.Scene("the layer below holds input and output, and has a deadline")
	link = over(link, func(lower transport.Layer, _ transport.Link) transport.Layer { return &holding{Layer: lower} })
	link.Sip = true
	link.Run(w, exchangeSmall)
}

// knowing is a layer that knows all about its peer.
type knowing struct{ transport.Layer }

func (k knowing) Peer() transport.Peer {
	peer := k.Layer.Peer()
	peer.Encrypted, peer.TLS, peer.SASL = true, &tls.ConnectionState{HandshakeComplete: true}, &transport.Login{}
	peer.Warnings = []string{"a warning from the layer below"}
	return peer
}

func checkPeerPassesOn(w *conform.Watch, link conform.Link) {
	w.Scene("the layer below knows about its peer")
	link = over(link, func(lower transport.Layer, _ transport.Link) transport.Layer { return knowing{lower} })
	link.Run(w, func(p *conform.Pair) {
		greet(p)
		for _, e := range p.Ends() {
			names, peers := e.Peers()
			for i := 1; i < len(peers); i++ {
				if field := lostField(peers[i-1], peers[i]); field != "" {
					w.Failf(peerBelow, "Peer of %s drops %s", names[i], field)
				}
			}
		}
	})
}

// lostField lets a layer replace a value, as one that reads a PROXY header does with the address. It may even
// withhold the Principal and the Claims, so that what was proved below is not taken for its own.
func lostField(below, above transport.Peer) string {
	switch {
	case above.Addr == "":
		return "Addr"
	case !above.Local.IsValid() || !above.Remote.IsValid():
		return "Local or Remote"
	case below.Encrypted && !above.Encrypted:
		return "Encrypted"
	case below.TLS != nil && above.TLS == nil:
		return "TLS"
	case below.SASL != nil && above.SASL == nil:
		return "SASL"
	case slices.ContainsFunc(below.Warnings, func(warning string) bool { return !slices.Contains(above.Warnings, warning) }):
		return "Warnings"
	default:
		return ""
	}
}
