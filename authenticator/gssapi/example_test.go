package gssapi_test

import (
	"context"
	"crypto/tls"
	"log"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator/gssapi"
)

func Example() {
	mechanism, err := gssapi.New(gssapi.Config{Keytab: "/etc/orders.keytab", Principal: "orders@EXAMPLE.COM"})
	if err != nil {
		log.Fatal(err)
	}
	dialer, err := klink.NewDialer(klink.Config{TLS: &tls.Config{}, SASL: mechanism})
	if err != nil {
		log.Fatal(err)
	}
	conn, err := dialer.DialContext(context.Background(), "tcp", "broker.example.com:9093")
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
}
