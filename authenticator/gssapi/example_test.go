package gssapi_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"log"
	"os"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator/gssapi"
)

// A mechanism can be made before kinit has run. Leave Krb5Conf out to use the machine's own.
func ExampleNew() {
	mechanism, err := gssapi.New(gssapi.Config{Cache: "FILE:/run/orders/krb5cc", Krb5Conf: os.DevNull})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(mechanism.Name())
	// Output: GSSAPI
}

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
