// Package authenticatortest checks that a SASL mechanism obeys the contracts of package authenticator. Call
// [TestMechanism] from a test, with the client's half, the server's half and a secret that the server accepts:
//
//	err := authenticatortest.TestMechanism(authenticatortest.Config{
//		Client:    func(secret authenticatortest.Source) authenticator.Mechanism { return mine.New("alice", secret) },
//		Server:    mine.Server(users),
//		Secret:    "correct horse",
//		Principal: "alice",
//	})
//	if err != nil {
//		t.Fatal(err)
//	}
//
// Both halves run in memory, on any system, and see the state of a real TLS 1.3 handshake with a client certificate.
// Run the test with -race. The checks do not assess the mechanism's cryptography.
package authenticatortest

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/testkit/conform"
)

// minSecretSize is long enough that a secret does not appear in a text by chance.
const minSecretSize = 8

// Source gives a client its password, key or token. The checks use it to rotate the secret, to fail, and to be slow.
type Source = func(ctx context.Context) (secret string, err error)

// Config is what [TestMechanism] checks. It needs Client, Secret, Principal, and either Server or Script.
type Config struct {
	// Client returns a new client's half that gets its secret from the source.
	Client func(Source) authenticator.Mechanism
	// Server is the server's half.
	Server authenticator.ServerMechanism
	// Script replaces Server for a mechanism that has no server's half. It is called for each login, and the exchange
	// that it returns must refuse a wrong secret. That exchange is not itself checked. It can get the link from
	// [authenticator.LinkFrom].
	Script func() authenticator.ServerExchangeFunc

	// Secret is the secret of the user Principal. It must have at least 8 bytes. A failed check may print it, so do
	// not use a real secret.
	Secret, Principal string
	// WrongSecret is a well-formed secret that the server refuses. The default is Secret with a different first byte.
	WrongSecret string

	// CachesSecret says that the client may keep its secret, such as a long-lived token, between logins. The client
	// then need not ask its source at each login.
	CachesSecret bool
	// IgnoresChallenges says that the client does not check what the server sends. A login may then succeed although a
	// challenge was damaged.
	IgnoresChallenges bool

	// NeedsTLS says that a login fails without TLS, even with AllowCleartext. BindsCertificate and
	// BindsConnection each imply it.
	NeedsTLS bool
	// BindsCertificate says that the server refuses Secret from a client with another certificate, or with none.
	BindsCertificate bool
	// BindsConnection says that the server refuses messages that the client made for another TLS connection.
	BindsConnection bool
	// Certificate is the client's TLS certificate, with its key. The server trusts the last certificate of its chain.
	// The default is a new certificate whose common name is Principal.
	Certificate *tls.Certificate

	// Addr is the address that the client sees in its Link. Nothing dials it. The default is "localhost:9093".
	Addr string
	// Timeout is how long a call or a wait may last before it counts as a hang. The default is 10 s.
	Timeout time.Duration
}

// TestMechanism runs logins that are correct, wrong, concurrent, cancelled and damaged. It then runs a login and a
// renewal (re-authentication) through klink's SASL layers. It returns nil, or an error that names the first broken rule
// and says how to fix it.
//
// Later releases may check more of the contracts. Calls may run in parallel.
func TestMechanism(config Config) error {
	if err := run(config); err != nil {
		return fmt.Errorf("authenticatortest: %w", err)
	}
	return nil
}

func run(config Config) error {
	switch {
	case config.Client == nil || config.Principal == "":
		return errors.New("both Client and Principal must be set")
	case (config.Server == nil) == (config.Script == nil):
		return errors.New("either Server or Script must be set, and not both")
	case config.Certificate != nil && len(config.Certificate.Certificate) == 0:
		return errors.New("the chain of Certificate is empty")
	case len(config.Secret) < minSecretSize || config.WrongSecret != "" && len(config.WrongSecret) < minSecretSize:
		return fmt.Errorf("a secret must have at least %d bytes, so that a leak can be told from chance", minSecretSize)
	}
	config.Addr = cmp.Or(config.Addr, conform.DefaultAddr)
	certificates, err := newCertificates(config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	return conform.Suite{Timeout: config.Timeout, Blocked: returns}.Run(func(w *conform.Watch) {
		shared := newRig(ctx, w, config, certificates)
		for _, check := range checks {
			own := *shared
			check(&own)
			shared.client.use(always(config.Secret))
		}
	})
}

// checks are ordered from simple to demanding, so that a fault is reported by the simplest check that exposes it.
var checks = []func(*rig){
	checkName,
	checkGoodLogin,
	checkWrongSecret,
	checkRotation,
	checkFailingSource,
	checkInterleaving,
	checkParallelLogins,
	checkCancelling,
	checkCleartext,
	checkResumption,
	checkBinding,
	checkDamage,
	checkThroughLayers,
}
