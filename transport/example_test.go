package transport_test

import (
	"bytes"
	"fmt"
	"log"
	"sync/atomic"

	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/plaintext"
)

// meter counts the bytes that go out. The embedded layer below does the rest.
type meter struct {
	transport.Layer
	sent *atomic.Int64
}

func (m meter) Write(p []byte) (int, error) {
	n, err := m.Layer.Write(p)
	m.sent.Add(int64(n))
	return n, err
}

// A wrapper goes in the Layers of a klink.Config. Here it is put over a buffer by hand.
func ExampleWrapper() {
	var sent atomic.Int64
	metered := transport.Wrapper(func(lower transport.Layer, _ transport.Link) transport.Layer {
		return meter{lower, &sent}
	})

	var socket bytes.Buffer
	link := transport.Link{Addr: "broker-1:9092"}
	layer := metered(plaintext.New(&socket, link), link)
	if _, err := layer.Write([]byte("hello")); err != nil {
		log.Fatal(err)
	}
	fmt.Println(sent.Load(), "bytes went to", layer.Peer().Addr)
	// Output: 5 bytes went to broker-1:9092
}
