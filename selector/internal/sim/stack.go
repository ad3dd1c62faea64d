package sim

import (
	"context"
	cryptorand "crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"math/big"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/sasl"
	"github.com/klink/klink/transport/ssl"
)

const brokerName, user, password = "broker", "alice", "open sesame"

// Stack is one of Kafka's security protocols.
type Stack struct{ tls, sasl bool }

// Stacks lists PLAINTEXT, SSL, SASL_PLAINTEXT and SASL_SSL.
var Stacks = []Stack{{}, {tls: true}, {sasl: true}, {tls: true, sasl: true}}

func (s Stack) String() string {
	name := "PLAINTEXT"
	if s.tls {
		name = "SSL"
	}
	if s.sasl {
		return "SASL_" + name
	}
	return name
}

// secrets are shared by all runs, because they are too costly to make for each.
type secrets struct {
	identity    tls.Certificate
	trust       *x509.CertPool
	scramClient authenticator.Mechanism
	scramServer authenticator.ServerMechanism
}

func newSecrets(t *testing.T) (s secrets) {
	// Issue the certificates in a synctest bubble, so that they are valid at the virtual time at which runs begin.
	synctest.Test(t, func(t *testing.T) {
		cryptotest.SetGlobalRandom(t, 0)
		ca, err := certs.NewAuthority("CA")
		require.NoError(t, err)
		s.identity, err = ca.Issue(certs.Leaf{CommonName: brokerName, Hosts: []string{brokerName}})
		require.NoError(t, err)
		s.trust = ca.Pool()
	})
	s.scramClient = scram.SHA256(user, password)
	s.scramServer = scram.Server(scram.HashSHA256, scram.Users(scram.HashSHA256, map[string]string{user: password}))

	// Make the SCRAM client derive and cache its key now, outside any bubble. Otherwise the cache would belong to the
	// first run's bubble, and later runs could not use it.
	client, err := s.scramClient.Start(t.Context(), authenticator.Link{})
	require.NoError(t, err)
	server, err := s.scramServer.Start(t.Context(), authenticator.Link{})
	require.NoError(t, err)
	opening, _, err := client.Step(t.Context(), nil)
	require.NoError(t, err)
	challenge, _, err := server.Step(t.Context(), opening)
	require.NoError(t, err)
	_, _, err = client.Step(t.Context(), challenge)
	require.NoError(t, err)
	return s
}

func (r *run) tlsConfig() *tls.Config {
	config := &tls.Config{
		Certificates: []tls.Certificate{r.secrets.identity}, RootCAs: r.secrets.trust, ClientCAs: r.secrets.trust,
		CurvePreferences:       []tls.CurveID{tls.CurveP256}, // The quickest under the race detector.
		SessionTicketsDisabled: r.noTickets,
		VerifyConnection:       func(tls.ConnectionState) error { r.work(); return nil },
	}
	if r.tls12 {
		config.MaxVersion = tls.VersionTLS12
	}
	if r.mutualTLS {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return config
}

// clientLayers returns a client's layers. With badCredentials, a SASL stack has the wrong password, and an SSL stack
// trusts no CA.
func (r *run) clientLayers(stack Stack, badCredentials bool) (layers []transport.Wrapper) {
	if stack.tls {
		config := r.tlsConfig()
		if badCredentials && !stack.sasl {
			config.RootCAs = x509.NewCertPool()
		}
		layers = append(layers, ssl.Client(ssl.Config{TLS: config}))
	}
	if stack.sasl {
		mechanism := plain.New(user, password)
		if badCredentials {
			mechanism = plain.New(user, "a guess")
		} else if r.scram {
			mechanism = r.secrets.scramClient
		}
		config := sasl.ClientConfig{
			Mechanism: slowMechanism{mechanism, r.work}, RenewAfter: r.renewAfter, AllowCleartext: true,
		}
		layers = append(layers, sasl.Client(config))
	}
	return layers
}

func (r *run) serverLayers(stack Stack) (layers []transport.Wrapper) {
	if stack.tls {
		layers = append(layers, ssl.Server(ssl.Config{TLS: r.tlsConfig()}))
	}
	if stack.sasl {
		busy := make(chan struct{}, 1)
		verify := func(_ context.Context, _, given string) (bool, error) {
			r.work()
			if r.loginTime > 0 {
				busy <- struct{}{}
				time.Sleep(r.loginTime)
				<-busy
			}
			return given == password, nil
		}
		layers = append(layers, sasl.Server(sasl.ServerConfig{
			Mechanisms:      []authenticator.ServerMechanism{plain.Server(verify), r.secrets.scramServer},
			SessionLifetime: r.sessionLifetime, AllowCleartext: true,
		}))
	}
	return layers
}

// work sleeps for a random time if slowWork is set. It runs off the polling goroutine, so it uses crypto/rand, which
// is also seeded and is safe for concurrent use. The times have nanosecond precision, so that no two goroutines wake
// together.
func (r *run) work() {
	if r.slowWork {
		d, _ := cryptorand.Int(cryptorand.Reader, big.NewInt(int64(longestDelay/8))) // It never returns an error.
		time.Sleep(time.Duration(d.Int64()))
	}
}

type slowMechanism struct {
	authenticator.Mechanism
	work func()
}

func (m slowMechanism) Start(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
	m.work()
	return m.Mechanism.Start(ctx, link)
}
