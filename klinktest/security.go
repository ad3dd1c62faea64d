package klinktest

import (
	"crypto/rand"
	"crypto/tls"
	"encoding/pem"
	"slices"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/certs"
)

const userName = "alice"

// security makes matching settings for the server and its clients. Secrets are kept in closures, so that
// %+v cannot print them.
type security struct {
	protocol             Protocol
	mechanisms           []Mechanism
	password             func() string
	ca                   *certs.Authority
	serverTLS, clientTLS func() *tls.Config
}

func newSecurity(options Options) (security, error) {
	password := rand.Text()
	s := security{
		protocol: options.protocol(), mechanisms: options.mechanisms(), password: func() string { return password },
	}
	if !s.protocol.hasTLS() {
		return s, nil
	}
	return s.withTLS(options.clientAuth())
}

func (s security) withTLS(clientAuth tls.ClientAuthType) (security, error) {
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
		return &tls.Config{
			Certificates: []tls.Certificate{serverIdentity}, ClientAuth: clientAuth, ClientCAs: ca.Pool(),
		}
	}
	s.clientTLS = func() *tls.Config {
		config := &tls.Config{RootCAs: ca.Pool()}
		if clientAuth != tls.NoClientCert {
			config.Certificates = []tls.Certificate{clientIdentity}
		}
		return config
	}
	return s, nil
}

func (s security) serverConfig(own []authenticator.ServerMechanism) klink.ServerConfig {
	config := klink.ServerConfig{AllowCleartext: s.protocol == SASLPlaintext}
	if s.protocol.hasTLS() {
		config.TLS = s.serverTLS()
	}
	for _, mechanism := range slices.Sorted(slices.Values(s.mechanisms)) {
		config.SASL = append(config.SASL, builtIn[mechanism].server(s.password()))
	}
	config.SASL = append(config.SASL, own...)
	return config
}

func (s security) clientConfig() klink.Config {
	config := klink.Config{AllowCleartext: s.protocol == SASLPlaintext}
	if s.protocol.hasTLS() {
		config.TLS = s.clientTLS()
	}
	if len(s.mechanisms) > 0 {
		config.SASL = builtIn[s.mechanisms[0]].client(userName, s.password())
	}
	return config
}

func (s security) clientSettings() map[string]string {
	settings := map[string]string{"security.protocol": string(s.protocol)}
	if len(s.mechanisms) > 0 {
		settings["sasl.mechanism"] = string(s.mechanisms[0])
		settings["sasl.jaas.config"] = builtIn[s.mechanisms[0]].jaas(s.password())
	}
	if !s.protocol.hasTLS() {
		return settings
	}
	settings["ssl.truststore.type"] = "PEM"
	settings["ssl.truststore.certificates"] = string(s.ca.PEM())
	for _, identity := range s.clientTLS().Certificates {
		key, chain := pem.Decode(must(certs.EncodePEM(identity)))
		settings["ssl.keystore.type"] = "PEM"
		settings["ssl.keystore.key"] = string(pem.EncodeToMemory(key))
		settings["ssl.keystore.certificate.chain"] = string(chain)
	}
	return settings
}
