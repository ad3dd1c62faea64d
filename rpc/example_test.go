package rpc_test

import (
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/rpc"
)

func Example() {
	server, err := klinktest.Start(klinktest.Options{Topics: []string{"orders"}})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	client, err := rpc.NewClient(server.Config())
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close()
	reply, err := kmsg.NewPtrMetadataRequest().RequestWith(context.Background(), client.Broker(server.Addr()))
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(*reply.Topics[0].Topic)
	// Output: orders
}
