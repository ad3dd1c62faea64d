package sasl_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/transport/sasl"
)

// loginCounter takes any PLAIN message. It keeps one identity, whose claim is the number of the latest login.
type loginCounter struct {
	logins   int
	identity authenticator.Identity
}

func (*loginCounter) Name() string { return "PLAIN" }

func (c *loginCounter) Start(context.Context, authenticator.Link) (authenticator.ServerExchange, error) {
	c.logins++
	c.identity.Claims = authenticator.NewClaims(map[string][]string{"login": {strconv.Itoa(c.logins)}})
	return c, nil
}

func (c *loginCounter) Step(context.Context, []byte) ([]byte, *authenticator.Identity, error) {
	return nil, &c.identity, nil
}

func TestClaimsChangeOnlyWhenARenewalSucceeds(t *testing.T) {
	leaktest.Check(t)
	counter := &loginCounter{identity: authenticator.Identity{Principal: "alice"}}
	config := sasl.ServerConfig{Mechanisms: []authenticator.ServerMechanism{counter}, SessionLifetime: lifetime}
	a := &app{end: newServer(t, config)}
	login := func() string { return a.channel.Peer().Claims.Get("login") }
	require.Equal(t, plainGranted, a.deliver(plainLogin))

	require.Equal(t, plainOffered, a.deliver(askPlain))
	assert.Equal(t, "1", login(), "the mechanism has changed its identity, and the renewal is not over")
	a.deliver(tokenRequest(2, plainToken))
	assert.Equal(t, "2", login())

	require.Equal(t, handshakeReply(1, 34), a.deliver(askPlain))
	assert.Equal(t, "2", login(), "after a renewal that came too soon")

	a.wait(time.Second)
	counter.identity.Principal = "bob"
	a.deliver(plainLogin)
	a.wait(time.Second)
	require.ErrorContains(t, a.err, "Cannot change principals")
	assert.Equal(t, "2", login(), "after a refused renewal")
}
