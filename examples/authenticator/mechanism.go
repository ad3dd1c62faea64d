package main

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"slices"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
)

// Each end proves that it has the user's key, which never crosses the link:
//
//	client: nonce, user name
//	server: nonce
//	client: HMAC(key, "client", both messages above)
//	server: HMAC(key, "server", both messages above)
//
// The key must be random, not a password: anyone who sees a proof can test guesses against it.
const (
	mechanismName = "X-HMAC-SHA-256"
	nonceSize     = 32
)

// client is the client's half. Its key comes from a function, so that the key can be rotated and %+v cannot print it.
type client struct {
	user string
	key  func(context.Context) ([]byte, error)
}

func (client) Name() string { return mechanismName }

func (c client) Start(ctx context.Context, _ authenticator.Link) (authenticator.Exchange, error) {
	key, err := c.key(ctx)
	if err != nil {
		return nil, err
	}
	hello := append(randomBytes(), c.user...)
	var transcript []byte
	step := 0
	return authenticator.ExchangeFunc(func(_ context.Context, challenge []byte) ([]byte, bool, error) {
		switch step++; {
		case step == 1:
			return hello, false, nil
		case step == 2 && len(challenge) == nonceSize:
			transcript = slices.Concat(hello, challenge)
			return proof(key, "client", transcript), false, nil
		case step == 3 && hmac.Equal(challenge, proof(key, "server", transcript)):
			return nil, true, nil
		default:
			return nil, false, linkerr.Errorf(linkerr.ServerUnverified, "the server did not prove that it has the key")
		}
	}), nil
}

// server is the server's half.
type server struct {
	keyOf func(user string) (key []byte, found bool)
}

func (server) Name() string { return mechanismName }

func (s server) Start(context.Context, authenticator.Link) (authenticator.ServerExchange, error) {
	var user string
	var transcript []byte
	step := func(_ context.Context, response []byte) ([]byte, *authenticator.Identity, error) {
		if transcript == nil {
			if len(response) <= nonceSize {
				return nil, nil, errors.New("the first message names no user")
			}
			nonce := randomBytes()
			user, transcript = string(response[nonceSize:]), slices.Concat(response, nonce)
			return nonce, nil, nil
		}
		// An unknown user fails at the same step as a wrong key, so that a client cannot tell them apart.
		key, found := s.keyOf(user)
		if !hmac.Equal(response, proof(key, "client", transcript)) || !found {
			return nil, nil, errors.New("the user is unknown or the key is wrong")
		}
		return proof(key, "server", transcript), &authenticator.Identity{Principal: user}, nil
	}
	return authenticator.ServerExchangeFunc(step), nil
}

// proof includes the role, so that one end's proof cannot be sent back as the other's.
func proof(key []byte, role string, transcript []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(role))
	mac.Write(transcript)
	return mac.Sum(nil)
}

// randomBytes makes a nonce or a key.
func randomBytes() []byte {
	b := make([]byte, nonceSize)
	rand.Read(b)
	return b
}
