package sasl_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/channel"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport/plaintext"
	"github.com/klink/klink/transport/sasl"
)

// This stack is Kafka's SASL_PLAINTEXT protocol.
func ExampleClient() {
	server, err := klinktest.Start(klinktest.Options{Protocol: klinktest.SASLPlaintext})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	config := sasl.ClientConfig{Mechanism: scram.SHA512(server.Credentials())}
	builder := channel.Stack(plaintext.New, sasl.Client(config))
	sel, err := selector.New(builder, selector.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer sel.Close()
	err = sel.Connect("1", server.Addr())
	for got := (selector.Results{}); err == nil && len(got.Ready)+len(got.Disconnected) == 0; {
		got, err = sel.Poll(context.Background(), time.Second)
	}
	info, _ := sel.Info("1")
	fmt.Println(info.State, "with", info.Peer.SASL.Mechanism)
	// Output:
	// ready with SCRAM-SHA-512
}
