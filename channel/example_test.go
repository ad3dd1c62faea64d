package channel_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"log"
	"time"

	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/channel"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport/plaintext"
	"github.com/klink/klink/transport/sasl"
	"github.com/klink/klink/transport/ssl"
)

// This is the stack that klink.Config makes for SASL_SSL. A layer of your own can go anywhere in the list.
func ExampleStack() {
	server, err := klinktest.Start(klinktest.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	builder := channel.Stack(
		plaintext.New,
		ssl.Client(ssl.Config{TLS: &tls.Config{RootCAs: server.CA().Pool()}}),
		sasl.Client(sasl.ClientConfig{Mechanism: scram.SHA512(server.Credentials())}),
	)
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
	for _, timing := range info.Timings {
		fmt.Println(timing.Stage)
	}
	fmt.Println(info.State)
	// Output:
	// dns
	// tcp
	// tls
	// sasl
	// ready
}
