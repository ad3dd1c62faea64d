package plain_test

import (
	"context"
	"fmt"
	"log"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
)

// A link sends the message for you. This example passes it by hand, to show the client and the server.
func Example() {
	client := plain.New("alice", "correct horse")
	server := plain.Server(plain.Users(map[string]string{"alice": "correct horse"}))

	ctx, link := context.Background(), authenticator.Link{Encrypted: true}
	login, err := client.Start(ctx, link)
	if err != nil {
		log.Fatal(err)
	}
	check, err := server.Start(ctx, link)
	if err != nil {
		log.Fatal(err)
	}
	message, _, err := login.Step(ctx, nil)
	if err != nil {
		log.Fatal(err)
	}
	_, identity, err := check.Step(ctx, message)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(identity.Principal, "logged in with", client.Name())
	// Output: alice logged in with PLAIN
}
