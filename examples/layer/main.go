// Layer puts a transport layer of its own below TLS. The layer, in layer.go, sends a PROXY protocol header,
// with which a gateway tells the next hop who its client is.
//
//	go run ./examples/layer
package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"log"
	"net/netip"
	"time"

	"github.com/klink/klink"
	"github.com/klink/klink/transport"
)

func main() {
	// The address is reserved for documentation. It appears in the header, and is never dialled.
	greeting, err := greetThrough(context.Background(), announce(netip.MustParseAddrPort("192.0.2.7:50000")))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(greeting)
}

// greetThrough connects to a new peer with the given layers below TLS, and returns its first frame.
func greetThrough(ctx context.Context, layers ...transport.Wrapper) (string, error) {
	peer, err := startPeer()
	if err != nil {
		return "", err
	}
	defer peer.Close()

	sel, err := klink.NewSelector(klink.Config{TLS: &tls.Config{RootCAs: peer.roots}, Layers: layers})
	if err != nil {
		return "", err
	}
	defer sel.Close()
	if err := sel.Connect("1", peer.Addr().String()); err != nil {
		return "", err
	}
	for {
		got, err := sel.Poll(ctx, time.Second)
		if err != nil {
			return "", err
		}
		for _, r := range got.Receives {
			return string(r.Payload), nil
		}
		for _, d := range got.Disconnected {
			return "", d.Err
		}
	}
}
