//go:build linux

package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	forktls "github.com/lesismal/llib/std/crypto/tls"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/bench/internal/client"
	"github.com/klink/klink/bench/internal/echo"
	"github.com/klink/klink/bench/internal/worker"
	"github.com/klink/klink/bench/internal/workload"
	"github.com/klink/klink/integration/broker"
)

func TestMain(m *testing.M) {
	worker.Main()
	// Each worker would otherwise sleep for a second as it ends.
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0")
	os.Exit(m.Run())
}

// small has frames that span TLS records.
var small = workload.Workload{Name: "links", Links: 3, FrameSize: 20_000, InFlight: 2, Repeats: 2}

func startServer(t *testing.T, tamper func([]byte)) echo.Endpoint {
	id, err := echo.NewIdentity()
	require.NoError(t, err)
	server, err := echo.Start(id, tamper)
	require.NoError(t, err)
	t.Cleanup(server.Close)
	return server.Endpoint
}

func startClient(t *testing.T, name client.Name, server echo.Endpoint) (*worker.Process, error) {
	if name != client.Java {
		return worker.Start(worker.Job{Client: name, Server: server, Workload: small})
	}
	if testing.Short() {
		t.Skip("this client starts a JVM")
	}
	words, err := client.JavaCommand(broker.LocalJava(t), t.TempDir(), server, small)
	require.NoError(t, err)
	return worker.StartCommand(string(name), slices.Insert(words, 1, "-XX:TieredStopAtLevel=1"))
}

func TestEveryClientNoticesOneWrongBit(t *testing.T) {
	t.Parallel()
	for _, name := range append([]client.Name{client.Klink, client.KlinkSASL}, client.Peers...) {
		t.Run(string(name), func(t *testing.T) {
			t.Parallel()
			var echoed atomic.Int64
			process, err := startClient(t, name, startServer(t, func(frame []byte) {
				if echoed.Add(1) == int64(2*small.Frames()) {
					frame[len(frame)-1] ^= 1
				}
			}))
			require.NoError(t, err)
			defer process.Stop()

			cpu, err := process.Round()
			require.NoError(t, err)
			assert.Positive(t, cpu)
			assert.EqualValues(t, small.Frames(), echoed.Load())
			_, err = process.Round()
			assert.ErrorContains(t, err, workload.ErrWrongEcho.Error())
		})
	}
}

func TestAnotherCipherIsRefused(t *testing.T) {
	server := startServer(t, nil)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(server.CA)

	_, err := tls.Dial("tcp", server.SSL, &tls.Config{RootCAs: roots, MaxVersion: tls.VersionTLS12})
	assert.ErrorContains(t, err, "remote error")

	// Unlike crypto/tls, nbio's fork can be made to ask for ChaCha20. In TLS 1.3 the refusal follows the handshake.
	chacha := []uint16{forktls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256}
	config := &forktls.Config{RootCAs: roots, CipherSuites: chacha}
	conn, err := forktls.Dial("tcp", server.SSL, config, &forktls.NativeAllocator{})
	require.NoError(t, err)
	defer conn.Close()
	require.Equal(t, tls.TLS_CHACHA20_POLY1305_SHA256, conn.ConnectionState().CipherSuite)
	_, _ = conn.Write(make([]byte, workload.HeaderSize)) // The refusal may have closed the link already.
	_, err = workload.ReadFrame(conn, nil)
	assert.Error(t, err)
}

// The storm is left out, since its server gets no time on a busy machine.
func TestTheJSONHasEachCell(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	o := parseFlags(strings.Fields(
		"-sections cpu,sasl,memory,scale,proxy -peers nbio,floor -rounds 1 -links 20 -profile klink -out " + out))
	o.plan.Workloads = []workload.Workload{small}
	require.NoError(t, run(o, io.Discard))
	assert.FileExists(t, filepath.Join(out, "links-klink.prof"))

	text, err := os.ReadFile(filepath.Join(out, "results.json"))
	require.NoError(t, err)
	type cell struct {
		Workload, Peer string
		Ratio, Target  float64
		Ours           float64 `json:"client_value"`
		Theirs         float64 `json:"peer_value"`
	}
	var results struct{ CPU, SASL, Memory, Scale, Proxy []cell }
	require.NoError(t, json.Unmarshal(text, &results))
	require.Len(t, results.CPU, 2)
	nbio, floor := results.CPU[0], results.CPU[1]
	assert.Equal(t, cell{"links", "nbio", nbio.Theirs / nbio.Ours, 1.05, nbio.Ours, nbio.Theirs}, nbio)
	assert.Equal(t, cell{"links", "floor", floor.Ours / floor.Theirs, 1.15, floor.Ours, floor.Theirs}, floor)
	assert.Len(t, results.SASL, 2)
	assert.Len(t, results.Memory, 3)
	assert.Len(t, results.Scale, 4)
	assert.Len(t, results.Proxy, 6)
}
