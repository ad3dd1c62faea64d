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

// handshake runs crypto/tls, whose handshake cannot be paused by an error, on a goroutine. That goroutine
// and the loop take turns: the loop sends input, and gets a turn back when more is needed or all is done.
// They share no pooled memory, so the loop can close the link at any time without waiting.
type handshake struct {
	inputs chan []byte
	turns  chan turn
	link   transport.Link
	cancel context.CancelFunc

	// The loop's own.
	started, computing bool

	// The goroutine's own.
	begin   func(tlsconf.Foreign) *tlsconf.Handshake
	pipe    *pipe
	setup   *tlsconf.Handshake
	slot    slot
	feeder  feeder
	input   []byte
	current turn
}

// turn is what the goroutine did with its last input.
type turn struct {
	setup  *tlsconf.Handshake
	taken  int
	output []byte

	// The rest is set in the last turn.
	conn         *tls.Conn
	clientExpiry *tlsconf.ClientExpiry
	err          error
	failure      *linkerr.Error // explains err
}

func newHandshake(begin func(tlsconf.Foreign) *tlsconf.Handshake, turns *gate, link transport.Link, raw *pipe) *handshake {
	ctx, cancel := context.WithCancel(context.Background())
	return &handshake{
		inputs: make(chan []byte, 1),
		turns:  make(chan turn, 1),
		link:   link,
		cancel: cancel,
		begin:  begin,
		pipe:   raw,
		slot:   slot{gate: turns, ctx: ctx, queued: link.Queued},
	}
}

// give starts the goroutine's next turn, on a copy of input.
func (h *handshake) give(input []byte) {
	h.inputs <- bytes.Clone(input)
	h.computing = true
	if !h.started {
		h.started = true
		go h.run()
	}
}

// take returns the goroutine's turn, if it has ended.
func (h *handshake) take() (turn, bool) {
	select {
	case ended := <-h.turns:
		h.computing = false
		return ended, true
	default:
		return turn{}, false
	}
}

func (h *handshake) run() {
	if !h.beginTurn() {
		return
	}
	h.setup = h.begin(h.slot.without)
	conn := h.setup.Conn(h.pipe)
	err := h.shake(conn)
	h.current.conn, h.current.err = conn, err
	if err != nil && h.slot.ctx.Err() == nil {
		h.current.failure = h.setup.Explain(err)
	}
	h.endTurn()
}

func (h *handshake) shake(conn *tls.Conn) (err error) {
	defer offload.Recover("the TLS handshake", &err)
	if err = conn.HandshakeContext(h.slot.ctx); err == nil {
		h.current.clientExpiry = h.setup.ClientExpiry(conn)
	}
	return err
}

func (h *handshake) beginTurn() bool {
	select {
	case h.input = <-h.inputs:
		return h.slot.acquire()
	case <-h.slot.ctx.Done():
		return false
	}
}

func (h *handshake) endTurn() {
	h.slot.release()
	h.current.setup = h.setup
	if h.slot.ctx.Err() == nil {
		h.turns <- h.current // There is room: the loop gives input only after it has taken the last turn.
		h.link.Wake()
	}
	h.current, h.input = turn{}, nil // The link keeps h for life, through its callbacks.
}

// Read is called by crypto/tls, and waits for the loop when it has no whole record.
func (h *handshake) Read(p []byte) (int, error) {
	for {
		if n := h.feeder.feed(p, h.input[h.current.taken:]); n > 0 {
			h.current.taken += n
			return n, nil
		}
		h.endTurn()
		if !h.beginTurn() {
			h.input = nil
			return 0, net.ErrClosed
		}
	}
}

// Write is called by crypto/tls, for which a failed write would be final.
func (h *handshake) Write(p []byte) (int, error) {
	h.current.output = append(h.current.output, p...)
	return len(p), nil
}
