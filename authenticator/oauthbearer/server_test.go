package oauthbearer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
)

const invalidToken = `{"status":"invalid_token"}`

func serverWith(t *testing.T, identity authenticator.Identity, verdict error) authenticator.ServerExchange {
	t.Helper()
	exchange, err := Server(func(context.Context, string, map[string]string) (authenticator.Identity, error) {
		return identity, verdict
	}).Start(t.Context(), private)
	require.NoError(t, err)
	return exchange
}

func TestServerAcceptsTheRFCsLogin(t *testing.T) {
	want := authenticator.Identity{Principal: "user@example.com", Expiry: time.Now().Add(time.Hour)}
	exchange, err := Server(func(
		_ context.Context, token string, extensions map[string]string,
	) (authenticator.Identity, error) {
		assert.Equal(t, rfcToken, token)
		assert.Equal(t, map[string]string{"host": "server.example.com", "port": "143"}, extensions)
		return want, nil
	}).Start(t.Context(), private)
	require.NoError(t, err)
	challenge, identity, err := exchange.Step(t.Context(), decoded(t, rfcMessage))
	require.NoError(t, err)
	assert.Empty(t, challenge)
	assert.Equal(t, &want, identity)
}

func TestServerRefusesAsTheRFCDoesWhateverTheAcknowledgement(t *testing.T) {
	told := &Refusal{
		Scope:               "example_scope",
		OpenIDConfiguration: "https://example.com/.well-known/openid-configuration",
	}
	for _, acknowledgement := range [][]byte{
		decoded(t, rfcAcknowledgement), []byte(`\x01`), {}, decoded(t, rfcMessage),
	} {
		exchange := serverWith(t, authenticator.Identity{Principal: "user@example.com"}, told)
		challenge, identity, err := exchange.Step(t.Context(), decoded(t, rfcMessage))
		require.NoError(t, err)
		assert.Nil(t, identity)
		assert.Equal(t, decoded(t, rfcRefusal), challenge)

		_, identity, err = exchange.Step(t.Context(), acknowledgement)
		assert.Nil(t, identity)
		assert.ErrorIs(t, err, linkerr.BadCredentials)
		told, ok := errors.AsType[*authenticator.Refusal](err)
		require.True(t, ok)
		assert.Equal(t, string(challenge), told.Message)
	}
}

func TestValidatorsErrorStaysOnTheServerWithoutTheToken(t *testing.T) {
	exchange := serverWith(t, authenticator.Identity{}, fmt.Errorf("no key for %s", rfcToken))
	challenge, _, _ := exchange.Step(t.Context(), decoded(t, rfcMessage))
	assert.JSONEq(t, invalidToken, string(challenge))
	_, _, err := exchange.Step(t.Context(), []byte(separator))
	assert.ErrorContains(t, err, "no key for <token>")

	outage := linkerr.Errorf(linkerr.CredentialsUnavailable, "cannot look up %s", rfcToken)
	_, _, err = serverWith(t, authenticator.Identity{}, outage).Step(t.Context(), decoded(t, rfcMessage))
	assert.ErrorIs(t, err, linkerr.CredentialsUnavailable)
	assert.NotContains(t, err.Error(), rfcToken)
}

func TestServerRefusesAnExpiredIdentity(t *testing.T) {
	expired := authenticator.Identity{Principal: "user@example.com", Expiry: time.Now().Add(-time.Second)}
	challenge, identity, _ := serverWith(t, expired, nil).Step(t.Context(), decoded(t, rfcMessage))
	assert.Nil(t, identity)
	assert.JSONEq(t, invalidToken, string(challenge))
}

func TestServerAcceptsOnlyWellFormedMessagesForThePrincipal(t *testing.T) {
	var many strings.Builder
	for i := range maxExtensions + 1 {
		many.WriteString(strings.Repeat("k", i+1) + "=v^")
	}
	for text, valid := range map[string]bool{
		"n,,^auth=Bearer hunter2^^":                true,
		"y,,^auth=bEARER  hunter2^^":               true,
		"n,a=a=2Cb=3D,^auth=Bearer hunter2^^":      true,
		"n,a=admin,^auth=Bearer hunter2^^":         false,
		"p=tls-unique,,^auth=Bearer hunter2^^":     false,
		"n,,^auth=Basic hunter2^^":                 false,
		"n,,^auth=Bearer hunter2^":                 false,
		"n,,^auth=Bearer ^^":                       false,
		"n,,^auth=Bearer a^auth=Bearer hunter2^^":  false,
		"n,,^auth=Bearer a^hunter2=b^^":            false,
		"n,,^auth=Bearer a^k=^^":                   false,
		"n,,^k=v^^":                                false,
		"^":                                        false,
		"":                                         false,
		"n,,^auth=Bearer a^" + many.String() + "^": false,
	} {
		exchange := serverWith(t, authenticator.Identity{Principal: "a,b="}, nil)
		_, identity, err := exchange.Step(t.Context(), []byte(strings.ReplaceAll(text, "^", separator)))
		assert.Equal(t, valid, identity != nil, text)
		assert.Equal(t, valid, err == nil, text)
		assert.NotContains(t, fmt.Sprint(err), "hunter2")
	}
}

func TestServerNeedsAValidatorAndAPrivateLink(t *testing.T) {
	_, err := Server(nil).Start(t.Context(), private)
	assert.ErrorIs(t, err, linkerr.Config)
	_, err = Server(func(context.Context, string, map[string]string) (authenticator.Identity, error) {
		return authenticator.Identity{}, nil
	}).Start(t.Context(), authenticator.Link{})
	assert.ErrorIs(t, err, linkerr.Config)
}
