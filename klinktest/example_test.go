package klinktest_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/klink/klink"
	"github.com/klink/klink/klinktest"
)

func Example() {
	server, err := klinktest.Start(klinktest.Options{
		Handler: func(_ context.Context, request klinktest.Request) ([]byte, error) {
			return fmt.Appendf(nil, "%s, %s", request.Payload, request.Peer.Principal), nil
		},
	})
	check(err)
	defer server.Close()

	sel, err := klink.NewSelector(server.Config())
	check(err)
	defer sel.Close()
	check(sel.Connect("1", server.Addr()))
	check(sel.Send("1", []byte("hello")))
	for {
		got, err := sel.Poll(context.Background(), time.Second)
		check(err)
		for _, r := range got.Receives {
			fmt.Printf("%s\n", r.Payload)
			return
		}
		for _, d := range got.Disconnected {
			check(d.Err)
		}
	}
	// Output: hello, alice
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
