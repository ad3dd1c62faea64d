package sim

import (
	"bytes"
	"math/rand/v2"
	"testing/synctest"
	"time"

	"github.com/klink/klink/selector/internal/sim/simnet"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/plaintext"
)

// marker occurs in every payload of 23 bytes or more, so that a tap can recognise application data.
var marker = []byte("\xe1\xf0\xf0\xec\xe9\xe3\xe1\xf4")

// payloads is the array of which every payload is a slice. Each byte has its top bit set, so no payload starts like a
// SASL request, or with the correlation id of a renewal.
var payloads = func() []byte {
	all := make([]byte, 512<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(all) // It never returns an error.
	for i := range all {
		all[i] |= 0x80
	}
	for i := 0; i < len(all); i += 2 * len(marker) {
		copy(all[i:], marker)
	}
	return all
}()

func (r *run) payload() []byte {
	size := simnet.Skewed(r.rand, r.largestFrame)
	if r.tinyBudget && r.oneIn(4) {
		size = r.rand.IntN(r.largestFrame)
	}
	return payloads[r.rand.IntN(len(payloads)-size):][:size:size]
}

// tap wraps each layer, and checks the data that passes through it. If a call starts or wakes a goroutine, the tap
// waits until that goroutine blocks, so that it cannot race with the polling loop.
type tap struct {
	transport.Layer
	end         *end
	bottom, top bool
}

func (e *end) build(socket transport.Socket, link transport.Link, wrappers []transport.Wrapper) []transport.Layer {
	if e.conn = e.link.conn; e == e.link.server {
		e.conn = e.conn.Peer()
	}
	layers := []transport.Layer{&tap{plaintext.New(socket, link), e, true, len(wrappers) == 0}}
	for i, wrap := range wrappers {
		layers = append(layers, &tap{wrap(layers[i], link), e, false, i == len(wrappers)-1})
	}
	return layers
}

func (t *tap) Prepare(now time.Time) (bool, error) {
	ready, err := t.Layer.Prepare(now)
	t.quiesce()
	t.end.prepared = t.end.prepared || t.top && ready
	return ready, err
}

func (t *tap) Read(p []byte) (int, error) {
	must(!t.top || t.end.prepared, "%s is read before it is ready", t.end)
	n, err := t.Layer.Read(p)
	must((n > 0) == (err == nil), "a Read of %s returns both or neither of bytes and an error", t.end)
	return n, err
}

func (t *tap) Write(p []byte) (int, error) {
	e := t.end
	must(e.prepared || !t.top && !bytes.Contains(p, marker), "%s writes application bytes before it is ready", e)
	n, err := t.Layer.Write(p)
	must((n > 0) == (err == nil), "a Write of %s returns both or neither of bytes and an error", e)
	must(!t.bottom || !e.link.stack.tls || !bytes.Contains(p[:n], marker),
		"%s writes application bytes in the clear", e)
	if t.top {
		t.quiesce() // It may have begun a renewal.
	}
	return n, err
}

func (t *tap) Close() error {
	if e := t.end; t.top {
		must(!e.stackClosed, "the stack of %s is closed twice", e)
		e.stackClosed, e.connEnded, e.arrived = true, e.conn.Ended(), e.conn.Arrived()
	}
	defer t.quiesce()
	return t.Layer.Close()
}

func (t *tap) quiesce() {
	if !t.bottom {
		synctest.Wait()
	}
}
