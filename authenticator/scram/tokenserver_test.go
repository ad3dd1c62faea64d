package scram_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	xdg "github.com/xdg-go/scram"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/scram"
)

// tokenServer stands in for a broker that has issued tokens. The library's server signs extensions and ignores them.
type tokenServer struct {
	hash   scram.Hash
	lookup func(context.Context, string) (scram.Credential, bool, error)
}

func newTokenServer(hash scram.Hash, tokens map[string]string) tokenServer {
	return tokenServer{hash, scram.Users(hash, tokens)}
}

func (s tokenServer) Name() string { return string(s.hash) }

func (s tokenServer) Start(ctx context.Context, _ authenticator.Link) (authenticator.ServerExchange, error) {
	hash := map[scram.Hash]xdg.HashGeneratorFcn{scram.HashSHA256: xdg.SHA256, scram.HashSHA512: xdg.SHA512}[s.hash]
	server, err := hash.NewServer(func(id string) (stored xdg.StoredCredentials, err error) {
		credential, known, err := s.lookup(ctx, id)
		if stored.Salt, stored.Iters = string(credential.Salt), credential.Iterations; known {
			stored.StoredKey, stored.ServerKey = credential.Keys()
		}
		return stored, err
	})
	if err != nil {
		return nil, err
	}
	conversation := server.NewConversation()
	return authenticator.ServerExchangeFunc(func(
		_ context.Context, response []byte,
	) ([]byte, *authenticator.Identity, error) {
		challenge, err := conversation.Step(string(response))
		if conversation.Valid() {
			return []byte(challenge), &authenticator.Identity{Principal: conversation.Username()}, nil
		}
		return []byte(challenge), nil, err
	}), nil
}

func TestServerRefusesADelegationTokenLogin(t *testing.T) {
	for extensions, token := range map[string]bool{
		",tokenauth=true": true, ",a=b,tokenauth=TRUE,c=d": true, ",tokenauth=false": false, ",a=tokenauth=true": false,
	} {
		_, _, err := startServer(t, rfcServer(t)).Step(t.Context(), []byte(rfcClientFirst+extensions))
		assert.Equal(t, token, err != nil, extensions)
	}
}
