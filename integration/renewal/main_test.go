//go:build unix

package renewal

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/config"
	"github.com/klink/klink/config/oauth"
	"github.com/klink/klink/integration/broker"
)

const (
	// lifetime leaves a slow broker 2.5 s to reach the last request before a renewal.
	lifetime = 5 * time.Second
	// testTimeout is reached only by a test that is failing.
	testTimeout = 2 * time.Minute

	probeListener, tokenListener = "PROBE", "TOKEN_FILE"
)

var kafka broker.Shared

func TestMain(m *testing.M) {
	kafka.Config.Listeners = append(broker.StandardListeners(), newListener(probeListener))
	for _, c := range scenarios {
		kafka.Config.Listeners = append(kafka.Config.Listeners, newListener(c.listener))
	}
	os.Exit(kafka.Run(m))
}

func newListener(name string) broker.Listener {
	mechanism := broker.SCRAMSHA512
	settings := map[string]string{
		"connections.max.reauth.ms": strconv.FormatInt(lifetime.Milliseconds(), 10), "ssl.client.auth": "required",
	}
	if name == tokenListener {
		mechanism = "OAUTHBEARER"
		settings["oauthbearer.sasl.jaas.config"] = "org.apache.kafka.common.security.oauthbearer." +
			"OAuthBearerLoginModule required;"
	}
	return broker.Listener{
		Name: name, Protocol: broker.ProtocolSASLSSL, Mechanisms: []broker.Mechanism{mechanism}, Settings: settings,
	}
}

// TestRenewal starts its scenarios itself: they mostly wait, and t.Parallel would run one for each core.
func TestRenewal(t *testing.T) {
	t.Parallel()
	b := kafka.Get(t)
	var running sync.WaitGroup
	for _, c := range scenarios {
		running.Go(func() { t.Run(c.listener, func(t *testing.T) { c.run(newSite(t, b, c.listener)) }) })
	}
	running.Wait()
}

// site is a client's directory, with the settings for one listener.
type site struct {
	*testing.T
	ctx      context.Context
	broker   *broker.Broker
	listener string
	dir      string
	before   broker.Counts
}

func newSite(t *testing.T, b *broker.Broker, listener string) site {
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	before, err := b.Counts(ctx, listener)
	require.NoError(t, err)
	s := site{t, ctx, b, listener, t.TempDir(), before}
	s.write("ca.pem", b.CA.PEM())
	s.installCertificate(b.CA)
	s.installUser(broker.Alice)
	return s
}

func (s site) path(name string) string { return filepath.Join(s.dir, name) }

func (s site) write(name string, content []byte) {
	require.NoError(s, os.WriteFile(s.path("new"), content, 0o600))
	require.NoError(s, os.Rename(s.path("new"), s.path(name)))
}

func (s site) installCertificate(issuer *certs.Authority) {
	identity, err := issuer.Issue(certs.Leaf{CommonName: "client"})
	require.NoError(s, err)
	store, err := certs.EncodePEM(identity)
	require.NoError(s, err)
	s.write("client.pem", store)
}

func (s site) installUser(user broker.User) {
	s.write("password", []byte(user.Password))
	s.installLogin(fmt.Sprintf(`sasl.mechanism=SCRAM-SHA-512
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username=%q password=%q;`,
		user.Name, user.Password))
}

func (s site) installLogin(settings string) {
	s.write("client.properties", fmt.Appendf(nil, `bootstrap.servers=%s
security.protocol=SASL_SSL
ssl.truststore.type=PEM
ssl.truststore.location=%s
ssl.keystore.type=PEM
ssl.keystore.location=%s
%s
`, s.broker.Addr(s.listener), s.path("ca.pem"), s.path("client.pem"), settings))
}

func (s site) load() klink.Config {
	cfg, err := config.Load(s.path("client.properties"), oauth.Option())
	require.NoError(s, err)
	require.Empty(s, cfg.Warnings)
	return cfg
}

// requireCounts compares the broker's own figures for the listener.
func (s site) requireCounts(want broker.Counts) {
	s.Helper()
	_, err := s.broker.AwaitCounts(s.ctx, s.listener, func(c broker.Counts) bool {
		c = c.Since(s.before)
		return c.Logins >= want.Logins && c.Renewals >= want.Renewals &&
			c.FailedRenewals >= want.FailedRenewals && c.FailedLogins >= want.FailedLogins
	})
	require.NoError(s, err)
	counts, err := s.broker.Counts(s.ctx, s.listener)
	require.NoError(s, err)
	assert.Equal(s, want, counts.Since(s.before))
}
