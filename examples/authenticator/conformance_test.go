package main

import (
	"context"
	"testing"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/authenticatortest"
)

func TestConformance(t *testing.T) {
	const key = "a key for this test"
	err := authenticatortest.TestMechanism(authenticatortest.Config{
		Client: func(source authenticatortest.Source) authenticator.Mechanism {
			return client{user: "alice", key: func(ctx context.Context) ([]byte, error) {
				secret, err := source(ctx)
				return []byte(secret), err
			}}
		},
		Server:    server{keyOf: func(user string) ([]byte, bool) { return []byte(key), user == "alice" }},
		Secret:    key,
		Principal: "alice",
	})
	if err != nil {
		t.Fatal(err)
	}
}
