package jwks_test

import (
	"context"
	"fmt"
	"log"

	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/authenticator/oauthbearer/jwks"
)

func Example() {
	validator, err := jwks.New(jwks.Config{
		URL:       "https://login.example.com/keys",
		Issuer:    "https://login.example.com",
		Audiences: []string{"kafka"},
	})
	if err != nil {
		log.Fatal(err)
	}
	mechanism := oauthbearer.Server(validator.Verify) // It goes in klink.ServerConfig.SASL.
	fmt.Println(mechanism.Name())

	_, err = validator.Verify(context.Background(), "opaque-token", nil)
	fmt.Println(err)
	// Output:
	// OAUTHBEARER
	// the token is not a signed JWT
}
