//go:build unix

package klink_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
)

// The server takes alice's token only with alice's certificate. Its application finds her groups in Peer.Claims.
func Example_boundLogin() {
	validate := func(ctx context.Context, token string, _ map[string]string) (authenticator.Identity, error) {
		certificate := authenticator.LinkFrom(ctx).VerifiedCertificate()
		if token != "token-of-alice" || certificate == nil || certificate.Subject.CommonName != "alice" {
			return authenticator.Identity{}, errors.New("unknown token, or the wrong certificate")
		}
		claims := authenticator.NewClaims(map[string][]string{"groups": {"producers"}})
		return authenticator.Identity{Principal: "alice", Claims: claims}, nil
	}
	server, err := klinktest.Start(klinktest.Options{
		RequireClientCert: true,
		OwnMechanisms:     []authenticator.ServerMechanism{oauthbearer.Server(validate)},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	config := server.Config()
	config.SASL, _ = oauthbearer.New(oauthbearer.Config{Source: oauthbearer.Static("token-of-alice")})
	for _, name := range []string{"alice", "bob"} {
		certificate, _ := server.CA().Issue(certs.Leaf{CommonName: name})
		config.TLS = &tls.Config{RootCAs: server.CA().Pool(), Certificates: []tls.Certificate{certificate}}
		dialer, _ := klink.NewDialer(config)
		conn, err := dialer.Dial("tcp", server.Addr())
		if err != nil {
			fmt.Println(name, "is refused:", errors.Is(err, linkerr.BadCredentials))
			continue
		}
		fmt.Println(name, "is logged in")
		conn.Close()
	}
	// Output:
	// alice is logged in
	// bob is refused: true
}
