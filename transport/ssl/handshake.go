package ssl

import (
	"bytes"
	"context"
	"crypto/tls"
	"net"

	"github.com/klink/klink/internal/offload"
	"github.com/klink/klink/internal/tlsconf"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// handshake runs a crypto/tls handshake on its own goroutine. It needs one because crypto/tls treats every error in a
// handshake as final, so a read cannot report that it would block.
//
// The handshake advances in steps. The loop, which is the goroutine that drives the link, starts a step by sending
// input. The handshake's goroutine sends back a stepResult when it needs more input, or when it has finished. The two
// goroutines share no pooled memory, so the loop can close the link at any time without waiting.
type handshake struct {
	inputs  chan []byte
	results chan stepResult
	link    transport.Link
	cancel  context.CancelFunc

	// Only the loop uses these fields. computing is set from give until take returns the step's result.
	started, computing bool
	known              *knownPeers // nil on a server

	// Only the handshake's goroutine uses these fields.
	begin   beginFunc
	pipe    *pipe
	setup   *tlsconf.Handshake
	slot    slot
	feeder  feeder
	input   []byte
	current stepResult
}

// stepResult is what the handshake's goroutine did with the input of one step.
type stepResult struct {
	setup  *tlsconf.Handshake
	taken  int    // how many bytes of the input were consumed
	output []byte // to be sent to the peer

	// The remaining fields are set only by the last step.
	conn         *tls.Conn
	clientExpiry *tlsconf.ClientExpiry
	err          error
	failure      *linkerr.Error // explains err
}

// beginFunc sets up the handshake of one link. It may read files, so it runs on the handshake's goroutine.
type beginFunc func(tlsconf.CallbackRunner) *tlsconf.Handshake

func newHandshake(begin beginFunc, slots *limiter, link transport.Link, raw *pipe) *handshake {
	ctx, cancel := context.WithCancel(context.Background())
	return &handshake{
		inputs:  make(chan []byte, 1),
		results: make(chan stepResult, 1),
		link:    link,
		cancel:  cancel,
		begin:   begin,
		pipe:    raw,
		slot:    slot{limiter: slots, ctx: ctx, queued: link.Queued},
	}
}

// give starts the next step with a copy of input. The first call starts the goroutine.
func (h *handshake) give(input []byte) {
	h.inputs <- bytes.Clone(input)
	h.computing = true
	if !h.started {
		h.started = true
		go h.run()
	}
}

// take returns the result of the current step, if the step has ended. It does not block.
func (h *handshake) take() (stepResult, bool) {
	select {
	case ended := <-h.results:
		h.computing = false
		return ended, true
	default:
		return stepResult{}, false
	}
}

func (h *handshake) run() {
	if !h.beginStep() {
		return
	}
	offload.GrowStack()
	h.setup = h.begin(h.slot.releaseDuring)
	conn := h.setup.Conn(h.pipe)
	err := h.runHandshake(conn)
	h.current.conn, h.current.err = conn, err
	if err != nil && h.slot.ctx.Err() == nil {
		h.current.failure = h.setup.Explain(err)
	}
	h.endStep()
}

func (h *handshake) runHandshake(conn *tls.Conn) (err error) {
	defer offload.Recover("the TLS handshake", &err)
	if err = conn.HandshakeContext(h.slot.ctx); err == nil {
		h.current.clientExpiry = h.setup.ClientExpiry(conn)
	}
	return err
}

// beginStep waits for input, and then for a CPU slot. It reports false if the link ended first.
func (h *handshake) beginStep() bool {
	select {
	case h.input = <-h.inputs:
		return h.slot.acquire()
	case <-h.slot.ctx.Done():
		return false
	}
}

// endStep releases the CPU slot, and sends the step's result to the loop.
func (h *handshake) endStep() {
	h.slot.release()
	h.current.setup = h.setup
	if h.slot.ctx.Err() == nil {
		// This does not block, because the loop starts a step only after it has taken the previous result.
		h.results <- h.current
		h.link.Wake()
	}
	// Drop the buffers. The callbacks in the link's tls.Config keep h reachable for as long as the link lives.
	h.current, h.input = stepResult{}, nil
}

// Read is called by crypto/tls. If the input has no complete record, Read ends the step and waits for the next.
func (h *handshake) Read(p []byte) (int, error) {
	for {
		if n := h.feeder.feed(p, h.input[h.current.taken:]); n > 0 {
			h.current.taken += n
			return n, nil
		}
		h.endStep()
		if !h.beginStep() {
			h.input = nil
			return 0, net.ErrClosed
		}
	}
}

func (h *handshake) write(p []byte) { h.current.output = append(h.current.output, p...) }
