package transporttest_test

import (
	"fmt"

	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/transporttest"
)

// capped writes at most 4 KiB at a time.
type capped struct{ transport.Layer }

func (c capped) Write(p []byte) (int, error) { return c.Layer.Write(p[:min(len(p), 4<<10)]) }

// In a test, pass the error to t.Fatal.
func ExampleTestLayer() {
	layers := []transport.Wrapper{func(lower transport.Layer, _ transport.Link) transport.Layer {
		return capped{lower}
	}}
	fmt.Println(transporttest.TestLayer(transporttest.Config{Client: layers, Server: layers}))
	// Output: <nil>
}

// leaky has a Close of its own, which does not close the layer below.
type leaky struct{ transport.Layer }

func (leaky) Close() error { return nil }

func ExampleTestLayer_brokenRule() {
	layers := []transport.Wrapper{func(lower transport.Layer, _ transport.Link) transport.Layer {
		return leaky{lower}
	}}
	fmt.Println(transporttest.TestLayer(transporttest.Config{Client: layers}))
	// Output:
	// transporttest: rule "close" is broken: Close of the client's transporttest_test.leaky left the layer below open
	// 	while: a link comes up and carries a request and its reply
	// 	to fix: end Close, on every path and also before any Prepare, with one call of Close on the layer below
}
