package franz_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/franz"
	"github.com/klink/klink/linkerr"
)

var private = authenticator.Link{Addr: "broker:9093", Host: "broker", Encrypted: true}

// scripted is a mechanism and its own session.
type scripted struct {
	first        string
	done         bool
	response     []byte
	startErr     error
	challengeErr error
	heard        []string
}

func (*scripted) Name() string { return "SCRIPTED" }

func (s *scripted) Authenticate(_ context.Context, addr string) (*scripted, []byte, error) {
	s.heard = append(s.heard, addr)
	return s, []byte(s.first), s.startErr
}

func (s *scripted) Challenge(challenge []byte) (bool, []byte, error) {
	s.heard = append(s.heard, string(challenge))
	return s.done, s.response, s.challengeErr
}

func open(t *testing.T, mechanism *scripted) authenticator.Exchange {
	t.Helper()
	mechanism.first = "hello"
	exchange, err := franz.Adapt(mechanism).Start(t.Context(), private)
	require.NoError(t, err)
	first, done, err := exchange.Step(t.Context(), nil)
	require.NoError(t, err)
	require.False(t, done)
	require.Equal(t, "hello", string(first))
	return exchange
}

func TestMechanismReceivesHostAndPortAndEveryReply(t *testing.T) {
	mechanism := &scripted{}
	exchange := open(t, mechanism)
	for _, challenge := range [][]byte{nil, []byte("more")} {
		_, done, err := exchange.Step(t.Context(), challenge)
		require.NoError(t, err)
		assert.False(t, done)
	}
	assert.Equal(t, []string{"broker:9093", "", "more"}, mechanism.heard)
}

func TestLastMessageIsSentUnlessEmpty(t *testing.T) {
	for last, want := range map[string][]byte{"bye": []byte("bye"), "": nil} {
		response, done, err := open(t, &scripted{done: true, response: []byte(last)}).Step(t.Context(), nil)
		require.NoError(t, err)
		assert.True(t, done)
		assert.Equal(t, want, response)
	}
}

func TestCleartextNeedsTheOptIn(t *testing.T) {
	mechanism := &scripted{first: "secret"}
	_, err := franz.Adapt(mechanism).Start(t.Context(), authenticator.Link{})
	require.ErrorIs(t, err, linkerr.Config)
	assert.Empty(t, mechanism.heard, "credentials were fetched")

	_, err = franz.Adapt(mechanism).Start(t.Context(), authenticator.Link{AllowCleartext: true})
	require.NoError(t, err)
}

func TestUnusableMechanismIsAConfigError(t *testing.T) {
	for want, mechanism := range map[string]authenticator.Mechanism{
		"no first message": franz.Adapt(&scripted{}),
		"no mechanism":     franz.Adapt[franz.Session](nil),
	} {
		_, err := mechanism.Start(t.Context(), private)
		require.ErrorIs(t, err, linkerr.Config)
		require.ErrorContains(t, err, want)
	}
}

func TestErrorsGetACause(t *testing.T) {
	fault := errors.New("no good")
	_, err := franz.Adapt(&scripted{startErr: fault}).Start(t.Context(), private)
	require.ErrorIs(t, err, linkerr.CredentialsUnavailable)
	require.ErrorIs(t, err, fault)

	for cause, given := range map[linkerr.Cause]error{
		linkerr.ServerUnverified: fault,
		linkerr.BadCredentials:   linkerr.New(linkerr.BadCredentials, fault),
	} {
		_, done, err := open(t, &scripted{done: true, challengeErr: given}).Step(t.Context(), nil)
		require.ErrorIs(t, err, cause)
		require.ErrorIs(t, err, fault)
		assert.False(t, done)
	}
}

func TestSecretsAreNeverPrinted(t *testing.T) {
	mechanism := franz.Adapt(apiKey("s3cr3t"))
	exchange, err := mechanism.Start(t.Context(), private)
	require.NoError(t, err)
	assert.NotContains(t, fmt.Sprintf("%+v %#[1]v %+v %#[2]v", mechanism, exchange), "s3cr3t")
}
