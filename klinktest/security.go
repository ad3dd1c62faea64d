package klinktest

import (
	"crypto/rand"
	"crypto/tls"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/certs"
)

const userName = "alice"

// security makes matching settings for both ends. Its secrets are in closures, where %+v cannot see them.
type security struct {
	protocol             Protocol
	password             func() string
	ca                   *certs.Authority
	serverTLS, clientTLS func() *tls.Config
}

func newSecurity(options Options) (security, error) {
	password := rand.Text()
	s := security{protocol: options.protocol(), password: func() string { return password }}
	if !s.protocol.hasTLS() {
		return s, nil
	}
	return s.withTLS(options.RequireClientCert)
}

func (s security) withTLS(mutual bool) (security, error) {
	ca, err := certs.NewAuthority("klinktest CA")
	if err != nil {
		return s, err
	}
	serverIdentity, err := ca.Issue(certs.Leaf{CommonName: "klinktest", Hosts: []string{loopback, "localhost"}})
	if err != nil {
		return s, err
	}
	clientIdentity, err := ca.Issue(certs.Leaf{CommonName: userName})
	if err != nil {
		return s, err
	}
	s.ca = ca
	s.serverTLS = func() *tls.Config {
		config := &tls.Config{Certificates: []tls.Certificate{serverIdentity}}
		if mutual {
			config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, ca.Pool()
		}
		return config
	}
	s.clientTLS = func() *tls.Config {
		config := &tls.Config{RootCAs: ca.Pool()}
		if mutual {
			config.Certificates = []tls.Certificate{clientIdentity}
		}
		return config
	}
	return s, nil
}

func (s security) serverConfig() klink.ServerConfig {
	config := klink.ServerConfig{AllowCleartext: s.protocol == SASLPlaintext}
	if s.protocol.hasTLS() {
		config.TLS = s.serverTLS()
	}
	if s.protocol.hasSASL() {
		users := map[string]string{userName: s.password()}
		config.SASL = []authenticator.ServerMechanism{
			plain.Server(plain.Users(users)),
			scram.Server(scram.HashSHA256, scram.Users(scram.HashSHA256, users)),
			scram.Server(scram.HashSHA512, scram.Users(scram.HashSHA512, users)),
		}
	}
	return config
}

func (s security) clientConfig() klink.Config {
	config := klink.Config{AllowCleartext: s.protocol == SASLPlaintext}
	if s.protocol.hasTLS() {
		config.TLS = s.clientTLS()
	}
	if s.protocol.hasSASL() {
		config.SASL = scram.SHA512(userName, s.password())
	}
	return config
}
