package oauthbearer_test

import (
	"fmt"
	"log"

	"github.com/klink/klink/authenticator/oauthbearer"
)

func Example() {
	endpoint := oauthbearer.Endpoint{URL: "https://login.example.com/token", Scope: "kafka"}
	mechanism, err := oauthbearer.New(oauthbearer.Config{
		Source:     oauthbearer.ClientCredentials(endpoint, "orders", "secret"),
		Extensions: map[string]string{"logicalCluster": "lkc-123"},
	})
	if err != nil {
		log.Fatal(err)
	}
	// It goes in klink.Config.SASL, and fetches its first token at the first login.
	fmt.Println(mechanism.Name())
	// Output: OAUTHBEARER
}
