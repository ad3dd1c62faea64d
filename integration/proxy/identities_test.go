//go:build unix

package proxy

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/integration/broker"
)

func (r route) as(t *testing.T, user broker.User) route {
	if r.logsIn() {
		r.user = user
	} else {
		r.certificate = newFile(t, "client.pem", issue(t, r.ca, user.Name))
	}
	return r
}

// ping makes one request, on a new link.
func (r route) ping(t *testing.T) error {
	client := newFranz(t, r)
	defer client.Close()
	return client.Ping(stepContext(t))
}

// produce sends one record, on new links.
func (r route) produce(t *testing.T, topic string) error {
	client := newFranz(t, r, kgo.DisableIdempotentWrite(), kgo.RecordRetries(0))
	defer client.Close()
	return client.ProduceSync(stepContext(t), &kgo.Record{Topic: topic}).FirstErr()
}

// testIdentities gives Alice and Bob a topic each, by the brokers' ACLs. The proxy's own identity may use neither.
func (s *site) testIdentities(t *testing.T) {
	topics := s.createTopics(t, 2)
	for i, owner := range []broker.User{broker.Alice, broker.SHA256Only} {
		acl := kadm.NewACLs().Allow("User:" + owner.Name).Topics(topics[i]).Operations(kadm.OpAll)
		created, err := s.admin.CreateACLs(stepContext(t), acl.ResourcePatternType(kadm.ACLPatternLiteral))
		require.NoError(t, err)
		require.NoError(t, created[0].Err)
	}
	s.createTopic(t) // A broker that has this topic has the earlier ACLs too.

	test := func(start func(*testing.T, string) route) func(*testing.T) {
		return func(t *testing.T) {
			r := start(t, otherListener)
			for i, user := range []broker.User{orders, billing} {
				assert.NoError(t, r.as(t, user).produce(t, topics[i]))
				assert.ErrorIs(t, r.as(t, user).produce(t, topics[1-i]), kerr.TopicAuthorizationFailed)
			}
			assert.Error(t, r.as(t, unlisted).ping(t))
			assert.Contains(t, r.awaitLog(t, "a client's link failed").Error, unlisted.Name)
		}
	}
	sideBySide(t, map[string]func(*testing.T){"users": test(s.startGateway), "certificates": test(s.startSNIGateway)})
}

func (s *site) testUserChange(t *testing.T) {
	r := s.startGateway(t, otherListener)
	changed := broker.User{Name: orders.Name, Password: "new-secret"}
	require.NoError(t, r.as(t, billing).ping(t))
	require.ErrorIs(t, r.as(t, changed).ping(t), kerr.SaslAuthenticationFailed)
	connected := newFranz(t, r.as(t, billing))
	require.NoError(t, connected.Ping(stepContext(t)))

	replaceFile(t, r.serverConfig, r.serverSASL(changed))
	assert.NoError(t, r.as(t, changed).ping(t))
	assert.ErrorIs(t, r.as(t, orders).ping(t), kerr.SaslAuthenticationFailed)
	// A user who has been removed keeps a link only until its session ends.
	eventually(t, func() error {
		if err := connected.Ping(stepContext(t)); !errors.Is(err, kerr.SaslAuthenticationFailed) {
			return fmt.Errorf("the removed user has not been refused: %v", err) //nolint:errorlint // It may be nil.
		}
		return nil
	})
}

// testCertificateChange moves the proxy and its clients to another CA.
func (s *site) testCertificateChange(t *testing.T) {
	before := s.startSNIGateway(t, otherListener)
	after := before
	var err error
	after.ca, err = certs.NewAuthority("the clients' next CA")
	require.NoError(t, err)
	after = after.as(t, orders)
	require.NoError(t, before.ping(t))
	require.ErrorContains(t, after.ping(t), "unknown authority")

	replaceFile(t, after.keyStore, issue(t, after.ca, "proxy"))
	replaceFile(t, after.trustStore(), after.ca.PEM())
	assert.NoError(t, after.ping(t))
	after.certificate = before.certificate
	assert.Error(t, after.ping(t), "the old CA's clients are refused")
}
