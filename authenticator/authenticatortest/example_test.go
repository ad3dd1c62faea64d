package authenticatortest_test

import (
	"context"
	"fmt"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/authenticatortest"
	"github.com/klink/klink/authenticator/plain"
)

// In a test, pass the error to t.Fatal.
func ExampleTestMechanism() {
	fmt.Println(authenticatortest.TestMechanism(authenticatortest.Config{
		Client: func(source authenticatortest.Source) authenticator.Mechanism {
			return plain.From(func(ctx context.Context) (user, password string, err error) {
				password, err = source(ctx)
				return "alice", password, err
			})
		},
		Server:    plain.Server(plain.Users(map[string]string{"alice": "correct horse"})),
		Secret:    "correct horse",
		Principal: "alice",
	}))
	// Output: <nil>
}

// This client reads its password once, so it would miss a rotation.
func ExampleTestMechanism_brokenRule() {
	fmt.Println(authenticatortest.TestMechanism(authenticatortest.Config{
		Client: func(source authenticatortest.Source) authenticator.Mechanism {
			password, _ := source(context.Background())
			return plain.New("alice", password)
		},
		Server:    plain.Server(plain.Users(map[string]string{"alice": "correct horse"})),
		Secret:    "correct horse",
		Principal: "alice",
	}))
	// Output:
	// authenticatortest: rule "fresh-secret" is broken: Start did not ask for the secret
	// 	while: the secret changes between logins, in login 1
	// 	to fix: ask the source in each Start, and return its error as it is, or set CachesSecret
}
