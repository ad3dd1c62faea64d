package ssl_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"net"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/transport"
)

// tap is a layer below TLS that holds or fails I/O on demand. It serves one link.
type tap struct {
	transport.Layer
	wake, interrupt func()

	// passes is how many more writes go through before writeErr applies.
	passes            int
	readErr, writeErr error
	// stopped counts the writes that met writeErr.
	stopped int
	// input is read ahead of the socket.
	input []byte
}

func (r *rig) tap() *tap {
	t := &tap{interrupt: r.sel.Wakeup}
	r.below = append(r.below, func(lower transport.Layer, link transport.Link) transport.Layer {
		t.Layer, t.wake = lower, link.Wake
		return t
	})
	return t
}

func (t *tap) Read(p []byte) (int, error) {
	if t.readErr != nil {
		return 0, t.readErr
	}
	if n := copy(p, t.input); n > 0 {
		t.input = t.input[n:]
		return n, nil
	}
	return t.Layer.Read(p)
}

func (t *tap) Write(p []byte) (int, error) {
	if t.passes--; t.passes >= 0 || t.writeErr == nil {
		return t.Layer.Write(p)
	}
	t.stopped++
	t.interrupt()
	return 0, t.writeErr
}

func (t *tap) Status(want transport.Interest) transport.Status {
	if errors.Is(t.writeErr, transport.ErrWouldBlock) {
		want &^= transport.Write
	}
	status := t.Layer.Status(want)
	status.Input = want&transport.Read != 0 && (len(t.input) > 0 || t.readErr != nil)
	return status
}

// cork joins a peer's writes until its next read or a flush, so that they arrive together.
type cork struct {
	net.Conn
	held bytes.Buffer
}

func (c *cork) Write(p []byte) (int, error) { return c.held.Write(p) }

func (c *cork) Read(p []byte) (int, error) {
	if err := c.flush(); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c *cork) flush() error {
	_, err := c.held.WriteTo(c.Conn)
	return err
}

// corked returns a link whose peer has done its handshake, but for writes that are still held.
func (r *rig) corked() (*link, *tls.Conn, *cork) {
	l, raw := r.open()
	joined := &cork{Conn: raw}
	peer := r.secure(joined)
	require.NoError(r.t, r.during(peer.Handshake))
	return l, peer, joined
}
