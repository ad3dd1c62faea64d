//go:build unix

package proxy

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/integration/broker"
)

// sniDomain has the names of a proxy that routes by SNI. Each client is told that they are all 127.0.0.1.
const sniDomain = ".proxy.test"

var (
	sniHosts = []string{"bootstrap" + sniDomain, "b0" + sniDomain, "b1" + sniDomain, "b2" + sniDomain}

	// A gateway's users are unknown to the brokers. It gives orders the identity of Alice, and billing that of Bob.
	orders   = broker.User{Name: "orders", Password: "p,w=d orders-secret"}
	billing  = broker.User{Name: "billing", Password: "billing-secret"}
	unlisted = broker.User{Name: "unlisted", Password: "unlisted-secret"}
)

// route is a client's way to the cluster, through a running proxy.
type route struct {
	*command
	bootstrap string
	// ca has signed the certificate in the proxy's keyStore. It is nil without TLS.
	ca       *certs.Authority
	keyStore string
	// serverConfig is the proxy's file of that name.
	serverConfig string
	// certificate is the client's key store, and is empty if it has none.
	certificate string
	// user has no name if the client does not log in.
	user  broker.User
	topic string
}

func (r route) logsIn() bool { return r.user.Name != "" }

func (r route) protocol() string {
	protocol := "PLAINTEXT"
	if r.ca != nil {
		protocol = "SSL"
	}
	if r.logsIn() {
		return "SASL_" + protocol
	}
	return protocol
}

func (s *site) startSidecar(t *testing.T, listener string) route {
	c := s.startCommand(t, listener, "-F", s.identity(t, broker.Alice))
	return route{command: c, bootstrap: c.addr}
}

func (s *site) startPassThrough(t *testing.T, listener string) route {
	c := s.startCommand(t, listener, "-F", s.noIdentity(t))
	return route{command: c, bootstrap: c.addr, user: broker.Alice}
}

func (s *site) startPassThroughTLS(t *testing.T, listener string) route {
	r := newTLSRoute(t)
	r.user = broker.Alice
	r.serverConfig = newFile(t, "server.properties", properties(r.serverTLS()))
	r.command = s.startCommand(t, listener, "-F", s.noIdentity(t), "--server-config", r.serverConfig)
	r.bootstrap = r.addr
	return r
}

// startGateway takes SASL_SSL, on a range of ports.
func (s *site) startGateway(t *testing.T, listener string) route {
	r := newTLSRoute(t)
	r.user = orders
	r.serverConfig = newFile(t, "server.properties", r.serverSASL(orders, billing, unlisted))
	first, err := broker.FreePorts(broker.ClusterSize)
	require.NoError(t, err)
	r.command = s.startCommand(t, listener, "-F", s.identity(t, broker.Punctuated), "--server-config", r.serverConfig,
		"--ports", fmt.Sprint(first, "-", first+broker.ClusterSize-1),
		"--as", orders.Name+"="+s.identity(t, broker.Alice), "--as", billing.Name+"="+s.identity(t, broker.SHA256Only))
	r.bootstrap = r.addr
	return r
}

// startSNIGateway takes client certificates, on one port.
func (s *site) startSNIGateway(t *testing.T, listener string) route {
	r := newTLSRoute(t)
	r.certificate = newFile(t, "client.pem", issue(t, r.ca, orders.Name))
	settings := r.serverTLS()
	settings["ssl.client.auth"], settings["ssl.truststore.location"] = "required", r.trustStore()
	replaceFile(t, r.trustStore(), r.ca.PEM())
	r.serverConfig = newFile(t, "server.properties", properties(settings))
	r.command = s.startCommand(t, listener, "-F", s.identity(t, broker.Punctuated), "--server-config", r.serverConfig,
		"--sni", "b{id}"+sniDomain,
		"--as", "CN="+orders.Name+"="+s.identity(t, broker.Alice),
		"--as", "CN="+billing.Name+"="+s.identity(t, broker.SHA256Only))
	r.bootstrap = strings.Replace(r.addr, "127.0.0.1", sniHosts[0], 1)
	return r
}

func newTLSRoute(t *testing.T) route {
	ca, err := certs.NewAuthority("the clients' CA")
	require.NoError(t, err)
	return route{ca: ca, keyStore: newFile(t, "proxy.pem", issue(t, ca, "proxy"))}
}

// trustStore is the file of the CAs whose client certificates the proxy takes.
func (r route) trustStore() string { return r.keyStore + ".trust.pem" }

// issue returns a key store that is good for a client, and for each name of the proxy.
func issue(t *testing.T, ca *certs.Authority, commonName string) []byte {
	identity, err := ca.Issue(certs.Leaf{CommonName: commonName, Hosts: append([]string{"127.0.0.1"}, sniHosts...)})
	require.NoError(t, err)
	store, err := certs.EncodePEM(identity)
	require.NoError(t, err)
	return store
}

func (r route) serverTLS() broker.Properties {
	return broker.Properties{"security.protocol": "SSL", "ssl.keystore.location": r.keyStore}
}

func (r route) serverSASL(users ...broker.User) []byte {
	module := "org.apache.kafka.common.security.scram.ScramLoginModule required"
	for _, user := range users {
		module += fmt.Sprintf(" user_%s=%q", user.Name, user.Password)
	}
	settings := r.serverTLS()
	settings["security.protocol"], settings["sasl.jaas.config"] = "SASL_SSL", module+";"
	settings["sasl.enabled.mechanisms"] = "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512"
	settings["connections.max.reauth.ms"] = fmt.Sprint(lifetime.Milliseconds())
	return properties(settings)
}

// identity returns a file of settings that log in to the brokers.
func (s *site) identity(t *testing.T, user broker.User) string {
	settings := broker.Properties{"security.protocol": "SASL_SSL", "ssl.truststore.location": s.caFile}
	return newFile(t, "client.properties", properties(settings.WithLogin(broker.SCRAMSHA256, user)))
}

func (s *site) noIdentity(t *testing.T) string {
	settings := broker.Properties{"security.protocol": "SSL", "ssl.truststore.location": s.caFile}
	return newFile(t, "client.properties", properties(settings))
}

func properties(settings broker.Properties) (file []byte) {
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		file = fmt.Appendf(file, "%s=%s\n", key, settings[key])
	}
	return file
}
