package ssl_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"log"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport/plaintext"
	"github.com/klink/klink/transport/ssl"
)

// This stack is Kafka's SSL protocol.
func ExampleClient() {
	server, err := klinktest.Start(klinktest.Options{Protocol: klinktest.SSL})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	builder := channel.Stack(plaintext.New, ssl.Client(ssl.Config{TLS: &tls.Config{RootCAs: server.CA().Pool()}}))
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
	fmt.Println(info.State, "with", tls.VersionName(info.Peer.TLS.Version))
	// Output:
	// ready with TLS 1.3
}
