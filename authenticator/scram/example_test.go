package scram_test

import (
	"context"
	"fmt"
	"log"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/scram"
)

// A link sends the messages for you. This example passes them by hand, to show the client and the server.
func Example() {
	client := scram.SHA512("alice", "correct horse")
	server := scram.Server(scram.HashSHA512, scram.Users(scram.HashSHA512, map[string]string{"alice": "correct horse"}))

	ctx, link := context.Background(), authenticator.Link{Encrypted: true}
	login, err := client.Start(ctx, link)
	if err != nil {
		log.Fatal(err)
	}
	check, err := server.Start(ctx, link)
	if err != nil {
		log.Fatal(err)
	}
	var challenge []byte
	var identity *authenticator.Identity
	for {
		response, done, err := login.Step(ctx, challenge)
		if err != nil {
			log.Fatal(err)
		}
		if done {
			break
		}
		if challenge, identity, err = check.Step(ctx, response); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(identity.Principal, "logged in with", client.Name())
	// Output: alice logged in with SCRAM-SHA-512
}

// A server stores these four values, and never the password.
func ExampleNewCredential() {
	credential, err := scram.NewCredential(scram.HashSHA256, "correct horse", 8192)
	if err != nil {
		log.Fatal(err)
	}
	storedKey, serverKey := credential.Keys()
	fmt.Println(len(credential.Salt), credential.Iterations, len(storedKey), len(serverKey))
	// Output: 32 8192 32 32
}
