package selector_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
)

// The password comes from a vault that is down for the first two attempts, so Reconnect retries. The vault then returns
// a wrong password. No retry can fix that, so Reconnect returns the error.
func ExampleSelector_Reconnect() {
	server, err := klinktest.Start(klinktest.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	config := server.Config()
	config.SASL = flakyVault()
	sel, err := klink.NewSelector(config)
	if err != nil {
		log.Panic(err)
	}
	defer sel.Close()

	if err := sel.Connect("1", server.Addr()); err != nil {
		log.Panic(err)
	}
	for {
		got, err := sel.Poll(context.Background(), time.Second)
		if err != nil {
			log.Panic(err)
		}
		for _, d := range got.Disconnected {
			if err := sel.Reconnect(d); err != nil {
				fmt.Println("giving up on a wrong password:", errors.Is(err, linkerr.BadCredentials))
				return
			}
			fmt.Println("retrying after", d.Err.Cause)
		}
	}
	// Output:
	// retrying after credentials-unavailable
	// retrying after credentials-unavailable
	// giving up on a wrong password: true
}

func flakyVault() authenticator.Mechanism {
	asked := 0
	return plain.From(func(context.Context) (user, password string, err error) {
		if asked++; asked <= 2 {
			return "", "", errors.New("the vault is down")
		}
		return "alice", "wrong", nil
	})
}
