package transporttest

import (
	"crypto/tls"
	"slices"
	"time"

	"github.com/klink/klink/internal/testkit/conform"
	"github.com/klink/klink/transport"
)

var peerBelow = conform.Rule{Name: "peer-below",
	Advice: "start from the Peer of the layer below, and change only what your layer knows better"}

// over returns link with one more layer at the bottom of each end.
func over(link conform.Link, bottom transport.Wrapper) conform.Link {
	link.Client = append([]transport.Wrapper{bottom}, link.Client...)
	link.Server = append([]transport.Wrapper{bottom}, link.Server...)
	return link
}

// bufferingLayer buffers input and output and always has a deadline, so its Status has something to report, as that of
// TLS often does. It uses the socket only in Prepare. It ignores errors, so it needs a healthy connection, where the
// only error is ErrWouldBlock.
type bufferingLayer struct {
	transport.Layer
	in, out []byte
}

func (b *bufferingLayer) Prepare(time.Time) (bool, error) {
	if len(b.out) > 0 {
		n, _ := b.Layer.Write(b.out)
		b.out = b.out[n:]
	}
	if len(b.in) == 0 {
		b.in = make([]byte, 4096)
		n, _ := b.Layer.Read(b.in)
		b.in = b.in[:n]
	}
	return true, nil
}

func (b *bufferingLayer) Read(p []byte) (int, error) {
	if len(b.in) == 0 {
		return 0, transport.ErrWouldBlock
	}
	n := copy(p, b.in)
	b.in = b.in[n:]
	return n, nil
}

func (b *bufferingLayer) Write(p []byte) (int, error) {
	b.out = append(b.out, p...)
	return len(p), nil
}

func (b *bufferingLayer) Status(want transport.Interest) transport.Status {
	if len(b.out) > 0 {
		want |= transport.Write
	}
	status := b.Layer.Status(want)
	status.Input = want&transport.Read != 0 && len(b.in) > 0
	status.Output = len(b.out) > 0
	status.Deadline = time.Now().Add(time.Hour)
	return status
}

func checkStatusPassesOn(w *conform.Watch, link conform.Link) {
	w.Scene("the layer below holds input and output, and has a deadline")
	link = over(link, func(lower transport.Layer, _ transport.Link) transport.Layer {
		return &bufferingLayer{Layer: lower}
	})
	link.OneByteReads = true
	link.Run(w, exchangeSmall)
}

// fullPeerLayer fills in the fields of Peer that the layers above must pass on.
type fullPeerLayer struct{ transport.Layer }

func (f fullPeerLayer) Peer() transport.Peer {
	peer := f.Layer.Peer()
	peer.Encrypted, peer.TLS, peer.SASL = true, &tls.ConnectionState{HandshakeComplete: true}, &transport.Login{}
	peer.Warnings = []string{"a warning from the layer below"}
	return peer
}

func checkPeerPassesOn(w *conform.Watch, link conform.Link) {
	w.Scene("the layer below knows about its peer")
	link = over(link, func(lower transport.Layer, _ transport.Link) transport.Layer { return fullPeerLayer{lower} })
	link.Run(w, func(p *conform.Pair) {
		requestAndReply(p)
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

// lostField returns the name of a field that a layer has dropped from the Peer below, or "". A layer may replace a
// value: for example, a layer that reads a PROXY header replaces the address. A layer may also clear Principal and
// Claims, so that an identity from below is not mistaken for one that it has authenticated.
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
	case slices.ContainsFunc(below.Warnings, func(warning string) bool {
		return !slices.Contains(above.Warnings, warning)
	}):
		return "Warnings"
	default:
		return ""
	}
}
