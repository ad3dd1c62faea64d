//go:build linux

package routes

import (
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/integration/broker"
)

const (
	// hiddenHost is in a domain that no DNS server has (RFC 6761). It is the only name on the broker's certificate.
	hiddenHost = "broker.klink.invalid"
	listener   = "HIDDEN"
)

var (
	kafka broker.Shared
	// The broker's port is chosen after its advertised address. So it advertises the port of a relay, which
	// connects to brokerAddr.
	advertised string
	relayPort  int
	brokerAddr atomic.Pointer[string]
)

func TestMain(m *testing.M) {
	relay, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go serveRelay(relay)
	relayPort = relay.Addr().(*net.TCPAddr).Port
	advertised = net.JoinHostPort(hiddenHost, strconv.Itoa(relayPort))
	kafka.Config.Listeners = []broker.Listener{{
		Name: listener, Protocol: broker.ProtocolSASLSSL, Mechanisms: []broker.Mechanism{broker.SCRAMSHA512},
		Advertised: advertised, Certificate: &certs.Leaf{CommonName: "broker", Hosts: []string{hiddenHost}},
	}}
	os.Exit(kafka.Run(m))
}

func serveRelay(relay net.Listener) {
	for {
		client, err := relay.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			if server, err := net.Dial("tcp", *brokerAddr.Load()); err == nil {
				go func() { _, _ = io.Copy(server, client); server.Close() }()
				_, _ = io.Copy(client, server)
			}
		}()
	}
}

// settingsFile starts the broker, and returns the path of settings for it that end with more.
func settingsFile(t *testing.T, more string) string {
	b := kafka.Get(t)
	brokerAddr.Store(new(b.Addr(listener)))
	return writeFile(t, fmt.Sprintf("bootstrap.servers=%s\nsecurity.protocol=SASL_SSL\nssl.ca.location=%s\n"+
		"sasl.mechanism=SCRAM-SHA-512\nsasl.username=%s\nsasl.password=%s\n%s\n",
		advertised, writeFile(t, string(b.CA.PEM())), broker.Alice.Name, broker.Alice.Password, more))
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
