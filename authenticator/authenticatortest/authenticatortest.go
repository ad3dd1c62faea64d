// Package authenticatortest checks that a SASL mechanism keeps the contracts of package authenticator. Call
// [TestMechanism] from a test, with both halves and a secret that the server accepts:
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
// Run the test with -race. It does not judge the cryptography.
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

// leastSecret is long enough not to turn up in a text by chance.
const leastSecret = 8

// Source gives a client its password, key or token. Through it the checks rotate the secret, withhold it and
// make it slow.
type Source = func(ctx context.Context) (secret string, err error)

// Config is what [TestMechanism] checks. It needs Client, Secret, Principal, and either Server or Script.
type Config struct {
	// Client returns a new client's half that gets its secret from the source.
	Client func(Source) authenticator.Mechanism
	// Server is the server's half.
	Server authenticator.ServerMechanism
	// Script stands in for the broker where a mechanism has no server's half. It is called for each login,
	// and must refuse a wrong secret. It is not itself checked. [authenticator.LinkFrom] gives it the link.
	Script func() authenticator.ServerExchangeFunc

	// Secret logs in as Principal. It has at least 8 bytes. Failures may show it, so use no real one.
	Secret, Principal string
	// WrongSecret is well-formed and refused. The default is Secret with another first byte.
	WrongSecret string

	// CachesSecret says that the client need not ask its source at each login, as with a token that lasts.
	CachesSecret bool
	// IgnoresChallenges says that the client does not check what the server sends, so that a login can
	// succeed though a challenge was damaged.
	IgnoresChallenges bool

	// NeedsTLS says that a login fails without TLS, even with AllowCleartext. Each of the next two implies it.
	NeedsTLS bool
	// BindsCertificate says that the server refuses Secret from a client with another certificate, or with none.
	BindsCertificate bool
	// BindsConnection says that the server refuses messages that the client made for another TLS connection.
	BindsConnection bool
	// Certificate is the client's, with its key. The server trusts the last certificate of its chain. The default
	// is a new one whose common name is Principal.
	Certificate *tls.Certificate

	// Addr is what the client is told was dialled. The default is "localhost:9093".
	Addr string
	// Timeout is how long a call or a wait may last before it counts as a hang. The default is 10 s.
	Timeout time.Duration
}

// TestMechanism runs logins that are good, wrong, concurrent, cancelled and damaged, and then a login and a
// renewal through klink's SASL layers. It returns nil, or an error that names the first rule that was broken
// and how to mend it.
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
	case len(config.Secret) < leastSecret || config.WrongSecret != "" && len(config.WrongSecret) < leastSecret:
		return fmt.Errorf("a secret must have at least %d bytes, so that a leak can be told from chance", leastSecret)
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

// checks go from the plain to the awkward, so that a fault is blamed on the first thing that brings it out.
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
