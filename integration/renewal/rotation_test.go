//go:build unix

package renewal

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/config"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/linkerr"
)

// followed is the recipe in docs/renewal.md.
type followed struct {
	authenticator.Mechanism
	path string
}

func (f followed) Start(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
	cfg, err := config.Load(f.path)
	if err != nil {
		return nil, err
	}
	if cfg.SASL == nil {
		return nil, errors.New("the settings have no login")
	}
	return cfg.SASL.Start(ctx, link)
}

func (s site) following() *client {
	cfg := s.load()
	cfg.SASL = followed{cfg.SASL, s.path("client.properties")}
	return s.newClient(cfg)
}

func (s site) setPassword(password string) {
	user := broker.User{Name: s.listener, Password: password, Mechanisms: []broker.Mechanism{broker.SCRAMSHA512}}
	require.NoError(s, s.broker.PutSCRAMUsers(s.ctx, user))
	s.installUser(user)
}

// requireRotation ends with a client that has the old password, to show that the broker no longer takes it.
func (c *client) requireRotation(acks int16) {
	stale, records := c.newClient(c.load()), c.newSequence(acks)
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
	s.following().requireRotation(acksAll)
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
	c := s.following()
	require.NoError(s, c.ask("old"))
	s.setPassword("another user's")
	c.outlive()
	var failure *linkerr.Error
	require.ErrorAs(s, c.ask("old"), &failure)
	assert.ErrorContains(s, failure, "Cannot change principals")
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
