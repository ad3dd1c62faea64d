// This is a new user's first program. It logs in with TLS and SCRAM, as a settings file says.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/klink/klink"
	"github.com/klink/klink/config"
)

func main() {
	cfg, err := config.Load(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	dialer, err := klink.NewDialer(cfg)
	if err != nil {
		log.Fatal(err)
	}
	link, err := dialer.DialContext(context.Background(), "tcp", cfg.Brokers[0])
	if err != nil {
		log.Fatal(err)
	}
	defer link.Close()
	fmt.Println("logged in with", cfg.Protocol(), cfg.SASL.Name())
}
