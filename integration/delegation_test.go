//go:build unix

package integration

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/config"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/linkerr"
)

const delegationLifetime = time.Hour

type delegationToken struct{ id, hmac string }

func (d delegationToken) config(b *broker.Broker, hash scram.Hash) klink.Config {
	return klink.Config{TLS: b.TLS(), SASL: scram.DelegationToken(hash, d.id, d.hmac)}
}

func requestAsAlice(t *testing.T, b *broker.Broker, request kmsg.Request) kmsg.Response {
	t.Helper()
	c := newClient(t, aliceOverTLS(b))
	id := c.connect(b.Addr(broker.SASLSSL))
	responses, failure := c.exchange(map[string]kmsg.Request{id: request})
	require.Nil(t, failure, "%v", failure)
	return responses[id]
}

// awaitMetadata opens new links until one is answered as wanted. A broker learns of tokens and quotas a
// moment after it has acknowledged them, and gives no other sign.
func awaitMetadata(t *testing.T, b *broker.Broker, cfg klink.Config, wanted func(*kmsg.MetadataResponse) bool) {
	t.Helper()
	c := newClient(t, cfg)
	for range 200 {
		metadata, failure := c.askMetadata(c.connect(b.Addr(broker.SASLSSL)))
		if failure != nil {
			require.ErrorIs(t, failure, linkerr.BadCredentials)
		} else if wanted(metadata) {
			return
		}
	}
	require.Fail(t, "no link was answered as wanted")
}

// issueDelegationToken has Alice ask for a token on behalf of owner, and returns it once it logs in.
func issueDelegationToken(t *testing.T, b *broker.Broker, owner string) delegationToken {
	t.Helper()
	issued := requestAsAlice(t, b, &kmsg.CreateDelegationTokenRequest{
		Version: 3, OwnerPrincipalType: new("User"), OwnerPrincipalName: &owner,
		MaxLifetimeMillis: delegationLifetime.Milliseconds(),
	}).(*kmsg.CreateDelegationTokenResponse)
	require.Zero(t, issued.ErrorCode)
	token := delegationToken{issued.TokenID, base64.StdEncoding.EncodeToString(issued.HMAC)}
	awaitMetadata(t, b, token.config(b, scram.HashSHA512), func(*kmsg.MetadataResponse) bool { return true })
	return token
}

func TestDelegationTokenLogsInUntilItExpires(t *testing.T) {
	b := setUp(t)
	token, addr := issueDelegationToken(t, b, broker.Alice.Name), b.Addr(broker.SASLSSL)
	for _, hash := range []scram.Hash{scram.HashSHA256, scram.HashSHA512} {
		t.Run(string(hash), func(t *testing.T) {
			session := newClient(t, token.config(b, hash)).served(addr).SASL
			assert.InDelta(t, delegationLifetime, session.Lifetime, float64(testTimeout))

			loaded, err := config.Read(strings.NewReader(fmt.Sprintf(
				"security.protocol=SASL_PLAINTEXT\nsasl.mechanism=%s\n%susername=%q password=%q tokenauth=\"true\";",
				hash, scramJAAS, token.id, token.hmac)))
			require.NoError(t, err)
			assert.Positive(t, newClient(t, loaded).served(b.Addr(broker.SASLPlaintext)).SASL.Lifetime)
		})
	}
}

func TestWrongDelegationTokenIsBadCredentials(t *testing.T) {
	b := setUp(t)
	token, addr := issueDelegationToken(t, b, broker.Alice.Name), b.Addr(broker.SASLSSL)
	wrongHMAC := base64.StdEncoding.EncodeToString(make([]byte, 64))
	for _, wrong := range []delegationToken{
		{token.id, wrongHMAC}, {"unknown", token.hmac}, {broker.Alice.Name, broker.Alice.Password},
	} {
		failure := newClient(t, wrong.config(b, scram.HashSHA256)).refused(addr, linkerr.BadCredentials)
		assert.Contains(t, failure.Hint, "delegation token")
		assert.NotContains(t, fmt.Sprintf("%+v", failure), wrong.hmac)
	}
	withoutTokenAuth := klink.Config{TLS: b.TLS(), SASL: scram.SHA256(token.id, token.hmac)}
	_ = newClient(t, withoutTokenAuth).refused(addr, linkerr.BadCredentials)
}

// No request tells a client its principal, but a quota on the owner shows whom the broker charges.
func TestDelegationTokenActsAsItsOwner(t *testing.T) {
	b := setUp(t)
	owner := "owner-" + rand.Text()
	owners, alices := issueDelegationToken(t, b, owner), issueDelegationToken(t, b, broker.Alice.Name)
	altered := requestAsAlice(t, b, &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: &owner}},
		Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "request_percentage", Value: 1e-6}},
	}}}).(*kmsg.AlterClientQuotasResponse)
	require.Zero(t, altered.Entries[0].ErrorCode)

	awaitMetadata(t, b, owners.config(b, scram.HashSHA256), func(m *kmsg.MetadataResponse) bool {
		return m.ThrottleMillis > 0
	})
	c := newClient(t, alices.config(b, scram.HashSHA256))
	metadata, failure := c.askMetadata(c.connect(b.Addr(broker.SASLSSL)))
	require.Nil(t, failure, "%v", failure)
	assert.Zero(t, metadata.ThrottleMillis)
}

func TestReplacedDelegationTokenServesTheNextLink(t *testing.T) {
	b := setUp(t)
	token, addr := delegationToken{"unknown", "AAAA"}, b.Addr(broker.SASLSSL)
	c := newClient(t, klink.Config{TLS: b.TLS(), SASL: scram.DelegationTokenFrom(scram.HashSHA512,
		func(context.Context) (string, string, error) { return token.id, token.hmac, nil })})
	_ = c.refused(addr, linkerr.BadCredentials)
	token = issueDelegationToken(t, b, broker.Alice.Name)
	assert.Positive(t, c.served(addr).SASL.Lifetime)
}
