package klink_test

import (
	"crypto/tls"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

var (
	plainClient = plain.New("alice", "secret")
	plainServer = []authenticator.ServerMechanism{plain.Server(plain.Users(map[string]string{"alice": "secret"}))}
	// someTLS passes a server's checks, though no handshake could use it.
	someTLS = &tls.Config{Certificates: []tls.Certificate{{}}}
)

// staged is a layer whose stage name shows its position in a stack.
type staged struct {
	transport.Layer
	stage linkerr.Stage
}

func (s staged) Stage() linkerr.Stage { return s.stage }

func stagedAs(stage linkerr.Stage) transport.Wrapper {
	return func(lower transport.Layer, _ transport.Link) transport.Layer { return staged{lower, stage} }
}

func stagesOf(t *testing.T, build func() (channel.Builder, error)) (stages []linkerr.Stage) {
	t.Helper()
	builder, err := build()
	require.NoError(t, err)
	layers := builder(nil, transport.Link{Wake: func() {}})
	for _, layer := range layers {
		stages = append(stages, layer.Stage())
	}
	require.NoError(t, layers[len(layers)-1].Close())
	return stages
}

func TestTLSAndSASLMakeTheProtocolAndItsStack(t *testing.T) {
	leaktest.Check(t)
	for protocol, test := range map[string]struct {
		client klink.Config
		server klink.ServerConfig
		stack  []linkerr.Stage
	}{
		"PLAINTEXT": {klink.Config{}, klink.ServerConfig{}, []linkerr.Stage{"tcp"}},
		"SSL":       {klink.Config{TLS: someTLS}, klink.ServerConfig{TLS: someTLS}, []linkerr.Stage{"tcp", "tls"}},
		"SASL_PLAINTEXT": {
			klink.Config{SASL: plainClient}, klink.ServerConfig{SASL: plainServer}, []linkerr.Stage{"tcp", "sasl"},
		},
		"SASL_SSL": {
			klink.Config{TLS: someTLS, SASL: plainClient}, klink.ServerConfig{TLS: someTLS, SASL: plainServer},
			[]linkerr.Stage{"tcp", "tls", "sasl"},
		},
	} {
		assert.Equal(t, protocol, test.client.Protocol())
		assert.Equal(t, protocol+" server", test.server.String())
		assert.Equal(t, test.stack, stagesOf(t, test.client.Builder))
		assert.Equal(t, test.stack, stagesOf(t, test.server.Builder))
	}
}

func TestCustomLayersGoBelowTLSInOrder(t *testing.T) {
	leaktest.Check(t)
	layers, want := []transport.Wrapper{stagedAs("a"), stagedAs("b")}, []linkerr.Stage{"tcp", "a", "b", "tls", "sasl"}
	assert.Equal(t, want, stagesOf(t, klink.Config{TLS: someTLS, SASL: plainClient, Layers: layers}.Builder))
	assert.Equal(t, want, stagesOf(t, klink.ServerConfig{TLS: someTLS, SASL: plainServer, Layers: layers}.Builder))
}

func TestABuilderLeavesTheCallersLayersAlone(t *testing.T) {
	leaktest.Check(t)
	spare := make([]transport.Wrapper, 1)
	_, err := klink.Config{TLS: someTLS, Layers: spare[:0]}.Builder()
	require.NoError(t, err)
	assert.Nil(t, spare[0])
}

func assertBadConfig(t *testing.T, err error, says string) {
	t.Helper()
	var failure *linkerr.Error
	require.ErrorAs(t, err, &failure, says)
	assert.Equal(t, linkerr.Config, failure.Cause)
	assert.Equal(t, linkerr.StageConfig, failure.Stage)
	assert.ErrorContains(t, err, says)
}

func TestBadClientSettingsAreRefused(t *testing.T) {
	leaktest.Check(t)
	for says, config := range map[string]klink.Config{
		"ClientID has 32768 bytes": {ClientID: strings.Repeat("x", math.MaxInt16+1)},
		"Layers has a nil entry":   {Layers: []transport.Wrapper{nil}},
	} {
		_, err := klink.NewSelector(config)
		assertBadConfig(t, err, says)
	}
}

func TestBadServerSettingsAreRefused(t *testing.T) {
	leaktest.Check(t)
	for says, config := range map[string]klink.ServerConfig{
		"TLS has no certificate": {TLS: &tls.Config{}},
		"has no mechanism":       {SASL: []authenticator.ServerMechanism{}},
		"SASL has a nil entry":   {SASL: []authenticator.ServerMechanism{nil}},
		"SASL has PLAIN twice":   {SASL: []authenticator.ServerMechanism{plainServer[0], plainServer[0]}},
		"Layers has a nil entry": {Layers: []transport.Wrapper{nil}},
	} {
		_, err := klink.NewServerSelector(config)
		assertBadConfig(t, err, says)
	}
}

func TestAServersCertificateMayComeFromACallback(t *testing.T) {
	leaktest.Check(t)
	for _, config := range []*tls.Config{
		{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &someTLS.Certificates[0], nil }},
		{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return someTLS, nil }},
	} {
		_, err := klink.ServerConfig{TLS: config}.Builder()
		assert.NoError(t, err)
	}
}

// A third-party mechanism may keep a secret in a field.
type (
	carelessClient struct {
		authenticator.Mechanism
		password string
	}
	carelessServer struct {
		authenticator.ServerMechanism
		password string
	}
)

func TestPrintedSettingsShowNoSecret(t *testing.T) {
	leaktest.Check(t)
	const password = "hunter2"
	client := klink.Config{Brokers: []string{"b:9093"}, TLS: someTLS, SASL: carelessClient{plainClient, password}}
	server := klink.ServerConfig{
		TLS: someTLS, SASL: []authenticator.ServerMechanism{carelessServer{plainServer[0], password}},
	}
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		for _, value := range []fmt.Stringer{client, &client, server, &server} {
			printed := fmt.Sprintf(verb, value)
			assert.Contains(t, printed, "SASL_SSL", verb)
			assert.NotContains(t, printed, password, verb)
		}
	}
	assert.Equal(t, `SASL_SSL with PLAIN to ["b:9093"]`, client.String())
}
