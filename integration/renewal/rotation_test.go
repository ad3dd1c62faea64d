//go:build unix

package renewal

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/linkerr"
)

func (s site) setPassword(password string) {
	user := broker.User{Name: s.listener, Password: password, Mechanisms: []broker.Mechanism{broker.SCRAMSHA512}}
	require.NoError(s, s.broker.PutSCRAMUsers(s.ctx, user))
	s.installUser(user)
}

// requireRotation ends with a client that has the old password, to show that the broker no longer takes it.
func (c *client) requireRotation(acks int16) {
	cfg := c.load()
	cfg.SASL = scram.SHA512(c.listener, "first")
	stale, records := c.newClient(cfg), c.newSequence(acks)
	records.streamThrough(2)
	c.setPassword("second")
	records.streamThrough(10)
	require.ErrorIs(c, stale.ask("a"), linkerr.BadCredentials)
}

func passwordRotatesInAFileOfItsOwn(s site) {
	s.setPassword("first")
	cfg := s.load()
	cfg.SASL = scram.From(scram.HashSHA512, func(context.Context) (string, string, error) {
		password, err := os.ReadFile(s.path("password"))
		return s.listener, string(password), err
	})
	s.newClient(cfg).requireRotation(acksNone)
}

func passwordRotatesInTheSettings(s site) {
	s.setPassword("first")
	s.newClient(s.load()).requireRotation(acksAll)
}

// installToken writes one of Kafka's unsigned tokens.
func (s site) installToken(expiry time.Time) {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"sub":"alice","exp":%d}`, expiry.Unix())
	s.write("token", []byte(encode([]byte(`{"alg":"none"}`))+"."+encode(claims)+"."))
}

// The run outlasts its first token.
func tokenRotatesInAFile(s site) {
	s.installToken(time.Now().Add(time.Hour))
	s.installLogin(`sasl.mechanism=OAUTHBEARER
sasl.login.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler
sasl.oauthbearer.token.endpoint.url=file:` + s.path("token"))
	records := s.newClient(s.load()).newSequence(acksAll)
	firstExpiry := time.Now().Add(3 * lifetime)
	s.installToken(firstExpiry)
	records.streamThrough(1)
	s.installToken(time.Now().Add(time.Hour))
	records.streamThrough(10)
	assert.Greater(s, time.Now(), firstExpiry)
}

func changedPrincipalIsRetriable(s site) {
	c := s.newClient(s.load())
	require.NoError(s, c.ask("old"))
	s.setPassword("another user's")
	c.outlive()
	var failure *linkerr.Error
	require.ErrorAs(s, c.ask("old"), &failure)
	assert.ErrorContains(s, failure, "Cannot change principals")
	assert.Contains(s, failure.Hint, "a link keeps its first")
	assert.True(s, failure.Retriable)
	assert.NoError(s, c.ask("new"))
	c.requireSameCounts()
}

// The broker shows which certificate it got by its verdict: it trusts only its own CA.
func nextLinkUsesTheRotatedCertificate(s site) {
	c := s.newClient(s.load())
	require.NoError(s, c.ask("first"))
	foreign, err := certs.NewAuthority(s.broker.CA.Certificate().Subject.CommonName)
	require.NoError(s, err)
	s.installCertificate(foreign)
	require.ErrorIs(s, c.ask("second"), linkerr.ClientCertRefused)
	s.installCertificate(s.broker.CA)
	require.NoError(s, c.ask("third"))
	c.outlive()
	require.NoError(s, c.ask("first"), "an open link lives on")
	c.requireSameCounts()
}
