package certs_test

import (
	"fmt"
	"log"

	"github.com/klink/klink/certs"
)

func ExampleOpen() {
	ca, err := certs.NewAuthority("example")
	if err != nil {
		log.Fatal(err)
	}
	// A store on disk is certs.Source{Path: "client.p12", Password: password}.
	stores, err := certs.Open(certs.Config{TrustStore: certs.Source{Content: ca.PEM()}})
	if err != nil {
		log.Fatal(err)
	}
	// Set klink.Config.Stores to stores, and each handshake makes this call.
	material, _ := stores.Current()
	fmt.Println(material.Roots.Equal(ca.Pool()))
	// Output: true
}
