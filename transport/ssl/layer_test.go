package ssl

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/plaintext"
)

// memorySocket is a socket that nothing but the layer's own calls can move.
type memorySocket struct {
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

// establishedInMemory returns a client's channel, and the socket below it.
func establishedInMemory(t *testing.T) (*channel.Channel, *memorySocket) {
	woken := make(chan struct{}, 100)
	open := func(socket *memorySocket, wrap transport.Wrapper) *channel.Channel {
		c := channel.New(tlstest.Host+":9093", channel.Connecting, time.Now())
		wake := func() { woken <- struct{}{} }
		c.Attach(channel.Stack(plaintext.New, wrap), socket, transport.Link{Wake: wake}, time.Now())
		t.Cleanup(func() { c.Close(time.Now()) })
		return c
	}
	clientConfig, serverConfig := tlstest.NewCA(t, "ca").Configs(0)
	socket := &memorySocket{in: &bytes.Buffer{}, out: &bytes.Buffer{}}
	client := open(socket, Client(Config{TLS: clientConfig}))
	server := open(&memorySocket{in: socket.out, out: socket.in}, Server(Config{TLS: serverConfig}))
	for {
		for _, c := range []*channel.Channel{client, server, client} {
			c.Prepare(time.Now())
			require.Nil(t, c.Err())
		}
		if client.Ready() && server.Ready() {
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
