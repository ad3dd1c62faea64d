package main

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
)

func Example() {
	main()
	// Output: alice and the server proved themselves to each other with X-HMAC-SHA-256
}

func clientWith(user, key string) client {
	return client{user: user, key: func(context.Context) ([]byte, error) { return []byte(key), nil }}
}

var knowsBob = server{keyOf: func(user string) ([]byte, bool) {
	key, found := map[string][]byte{"bob": []byte("bob's key")}[user]
	return key, found
}}

func TestAnUnknownUserIsRefused(t *testing.T) {
	leaktest.Check(t)
	for name, stranger := range map[string]client{
		"unknown user": clientWith("eve", ""),
		"no user":      clientWith("", ""),
	} {
		_, err := logIn(t.Context(), stranger, knowsBob)
		assert.ErrorIs(t, err, linkerr.BadCredentials, name)
	}
}

// impostor has no key. It accepts anyone, and sends the client's proof back as its own.
type impostor struct{ server }

func (impostor) Start(context.Context, authenticator.Link) (authenticator.ServerExchange, error) {
	steps := 0
	return authenticator.ServerExchangeFunc(func(
		_ context.Context, response []byte,
	) ([]byte, *authenticator.Identity, error) {
		if steps++; steps == 1 {
			return randomBytes(), nil, nil
		}
		return response, &authenticator.Identity{Principal: "anyone"}, nil
	}), nil
}

func TestAServerWithoutTheKeyIsRefused(t *testing.T) {
	leaktest.Check(t)
	_, err := logIn(t.Context(), clientWith("bob", "bob's key"), impostor{})
	assert.ErrorIs(t, err, linkerr.ServerUnverified)
}
