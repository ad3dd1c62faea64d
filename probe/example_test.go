package probe_test

import (
	"context"
	"fmt"
	"log"

	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/probe"
)

func Example() {
	server, err := klinktest.Start(klinktest.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	config := server.Config()
	fmt.Println(probe.Run(context.Background(), config, probe.Options{}).Err())

	config.SASL = nil
	failure := probe.Run(context.Background(), config, probe.Options{}).Failure
	fmt.Println(failure.Cause, "-", failure.Hint)
	// Output:
	// <nil>
	// peer-requires-sasl - check the port, or set security.protocol to SASL_SSL
}
