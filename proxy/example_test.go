package proxy_test

import (
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/proxy"
	"github.com/klink/klink/rpc"
)

// A client without any security settings reaches a SASL_SSL broker.
func Example() {
	broker, err := klinktest.Start(klinktest.Options{})
	if err != nil {
		log.Fatal(err)
	}
	p, err := proxy.Listen(proxy.Config{Brokers: broker.Config(), Listen: "127.0.0.1:0", Advertise: "localhost"})
	if err != nil {
		log.Fatal(err)
	}
	ctx, drain := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- p.Serve(ctx) }()

	client, err := rpc.NewClient(klink.Config{})
	if err != nil {
		log.Fatal(err)
	}
	reply, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client.Broker(p.Addr().String()))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("broker", reply.Brokers[0].NodeID, "is at", reply.Brokers[0].Host)

	client.Close()
	drain()
	fmt.Println("drained:", <-served)
	broker.Close()
	// Output:
	// broker 1 is at localhost
	// drained: <nil>
}
