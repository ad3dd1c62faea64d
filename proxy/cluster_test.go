package proxy_test

import (
	"encoding/binary"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
)

// brokerHost is on loopback like the proxy's own address, and differs from it as text.
const brokerHost = "localhost"

// cluster is plaintext brokers that answer ApiVersions and Metadata, and give every other frame to handle.
type cluster struct {
	t *testing.T
	// handle returns a reply without its length, or nil. The default is to answer with the broker's id.
	handle func(b *broker, conn net.Conn, frame []byte) []byte

	mu      sync.Mutex
	brokers map[int32]*broker
}

type broker struct {
	id       int32
	listener net.Listener
	accepted atomic.Int32
	// newestFetch is what the broker says in ApiVersions.
	newestFetch atomic.Int32
	stop        func()
}

func newCluster(t *testing.T, ids ...int32) *cluster {
	c := &cluster{t: t, brokers: map[int32]*broker{}}
	c.handle = func(b *broker, _ net.Conn, frame []byte) []byte {
		return binary.BigEndian.AppendUint32(correlationOf(frame), uint32(b.id))
	}
	for _, id := range ids {
		c.start(id, "127.0.0.1:0")
	}
	return c
}

func correlationOf(request []byte) []byte { return slices.Clone(request[4:8]) }

func (b *broker) port() int32 { return int32(b.listener.Addr().(*net.TCPAddr).Port) }

func (b *broker) addr() string { return b.listener.Addr().String() }

func (c *cluster) broker(id int32) *broker {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.brokers[id]
}

func (c *cluster) config(seed int32) klink.Config {
	return klink.Config{Brokers: []string{c.broker(seed).addr()}}
}

// start adds a broker, or gives the id a new address.
func (c *cluster) start(id int32, addr string) {
	listener, err := net.Listen("tcp", addr)
	require.NoError(c.t, err)
	b := &broker{id: id, listener: listener}
	b.newestFetch.Store(999)
	var serving sync.WaitGroup
	stopped := make(chan struct{})
	b.stop = sync.OnceFunc(func() {
		close(stopped)
		listener.Close()
		serving.Wait()
	})
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			b.accepted.Add(1)
			serving.Go(func() { c.serve(b, conn) })
			serving.Go(func() { <-stopped; conn.Close() })
		}
	})
	c.t.Cleanup(b.stop)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.brokers[id] = b
}

// remove stops a broker, and takes it out of the metadata.
func (c *cluster) remove(id int32) {
	c.broker(id).stop()
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.brokers, id)
}

func (c *cluster) serve(b *broker, conn net.Conn) {
	defer conn.Close()
	for frame, err := readFrame(conn); err == nil; frame, err = readFrame(conn) {
		var reply []byte
		switch key := kmsg.Key(binary.BigEndian.Uint16(frame)); key {
		case kmsg.ApiVersions:
			reply = replyTo(frame, &kmsg.ApiVersionsResponse{ApiKeys: []kmsg.ApiVersionsResponseApiKey{
				{ApiKey: 1, MaxVersion: int16(b.newestFetch.Load())}, {ApiKey: 3, MaxVersion: 12},
				{ApiKey: 18, MaxVersion: 4}, {ApiKey: 20, MaxVersion: 6}, {ApiKey: 250, MaxVersion: 1},
			}})
		case kmsg.Metadata:
			reply = replyTo(frame, c.metadata())
		default:
			reply = c.handle(b, conn, frame)
		}
		if reply != nil && writeFrame(conn, reply) != nil {
			return
		}
	}
}

func (c *cluster) metadata() *kmsg.MetadataResponse {
	c.mu.Lock()
	defer c.mu.Unlock()
	reply := kmsg.NewPtrMetadataResponse()
	for _, id := range slices.Sorted(maps.Keys(c.brokers)) {
		reply.Brokers = append(reply.Brokers,
			kmsg.MetadataResponseBroker{NodeID: id, Host: brokerHost, Port: c.brokers[id].port()})
	}
	return reply
}

func replyTo(request []byte, body kmsg.Response) []byte {
	body.SetVersion(int16(binary.BigEndian.Uint16(request[2:])))
	reply := correlationOf(request)
	if body.IsFlexible() && body.Key() != kmsg.ApiVersions.Int16() {
		reply = append(reply, 0)
	}
	return body.AppendTo(reply)
}

func readFrame(r io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(r, frame)
	return frame, err
}

func framed(payloads ...[]byte) (stream []byte) {
	for _, payload := range payloads {
		stream = append(binary.BigEndian.AppendUint32(stream, uint32(len(payload))), payload...)
	}
	return stream
}

func writeFrame(w io.Writer, payload []byte) error {
	_, err := w.Write(framed(payload))
	return err
}
