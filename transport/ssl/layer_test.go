package ssl

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/transport"
)

// memorySocket is a socket that nothing but the layer's own calls can move.
type memorySocket struct {
	transport.Layer
	in, out *bytes.Buffer
	full    bool
}

func (m *memorySocket) Read(p []byte) (int, error) {
	if m.in.Len() == 0 {
		return 0, transport.ErrWouldBlock
	}
	return m.in.Read(p)
}

func (m *memorySocket) Write(p []byte) (int, error) {
	if m.full {
		return 0, transport.ErrWouldBlock
	}
	return m.out.Write(p)
}

func (*memorySocket) Status(transport.Interest) transport.Status { return transport.Status{} }
func (*memorySocket) Close() error                               { return nil }

// establishedInMemory returns a client's layer, and the socket below it.
func establishedInMemory(t *testing.T) (transport.Layer, *memorySocket) {
	woken := make(chan struct{}, 100)
	link := transport.Link{Addr: tlstest.Host + ":9093", Wake: func() { woken <- struct{}{} }}
	clientConfig, serverConfig := tlstest.NewCA(t, "ca").Configs(0)
	socket := &memorySocket{in: &bytes.Buffer{}, out: &bytes.Buffer{}}
	client := Client(Config{TLS: clientConfig})(socket, link)
	server := Server(Config{TLS: serverConfig})(&memorySocket{in: socket.out, out: socket.in}, link)
	t.Cleanup(func() { client.Close(); server.Close() })
	for {
		ready := true
		for _, end := range []transport.Layer{client, server, client} {
			done, err := end.Prepare(time.Now())
			require.NoError(t, err)
			ready = ready && done
		}
		if ready {
			return client, socket
		}
		<-woken
	}
}

func TestPeerThatReadsNothingCannotMakeOutputPileUp(t *testing.T) {
	leaktest.Check(t)
	client, socket := establishedInMemory(t)
	socket.full = true
	_, err := client.Write([]byte("held"))
	require.NoError(t, err)
	n, err := client.Write([]byte("refused"))
	assert.Zero(t, n)
	assert.ErrorIs(t, err, transport.ErrWouldBlock)
}

func TestAlertGoesOutWithTheReadThatCausedIt(t *testing.T) {
	leaktest.Check(t)
	client, socket := establishedInMemory(t)
	socket.in.WriteString("\x17\x03\x03\x00\x03abc")
	require.Zero(t, socket.out.Len())
	_, err := client.Read(make([]byte, 1))
	assert.ErrorContains(t, err, "bad record MAC")
	assert.NotZero(t, socket.out.Len())
}

func TestHandshakeSharesNoPooledMemoryWithTheLoop(t *testing.T) {
	h := &handshake{inputs: make(chan []byte, 1), started: true}
	pooled := []byte("record")
	h.give(pooled)
	clear(pooled)
	assert.Equal(t, "record", string(<-h.inputs))
}
