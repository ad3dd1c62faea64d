//go:build unix

package main

import (
	"crypto/tls"
	"net"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/certs"
)

func TestMain(m *testing.M) {
	if isClient() {
		main()
		return
	}
	os.Exit(m.Run())
}

var small = workload{Name: "small", Links: 3, FrameSize: 20_000, InFlight: 2, Batches: 5}

func TestEveryPeerIsMeasured(t *testing.T) {
	cells, err := compare([]workload{small}, 2)
	require.NoError(t, err)
	require.Len(t, cells, len(peers))
	for i, c := range cells {
		assert.Equal(t, peers[i], c.peer)
		assert.Positive(t, c.ratio.median)
	}
}

func TestEveryClientNoticesAWrongEcho(t *testing.T) {
	ca, err := certs.NewAuthority("test")
	require.NoError(t, err)
	identity, err := ca.Issue(certs.Leaf{Hosts: []string{"127.0.0.1"}})
	require.NoError(t, err)
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{identity}})
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go echoWithAFlippedBit(conn)
		}
	}()
	for name, dial := range dialers {
		c, err := dial(listener.Addr().String(), &tls.Config{RootCAs: ca.Pool()}, small)
		require.NoError(t, err)
		assert.ErrorIs(t, c.runRound(), errWrongEcho, name)
	}
}

func echoWithAFlippedBit(conn net.Conn) {
	defer conn.Close()
	for frame, err := readFrame(conn, nil); err == nil; frame, err = readFrame(conn, frame) {
		frame[len(frame)-1] ^= 1
		_, _ = conn.Write(frame)
	}
}

func TestSpreadIsTheMedianBetweenItsQuartiles(t *testing.T) {
	assert.Equal(t, spread{2, 3, 4}, spreadOf([]float64{5, 1, 4, 2, 3}))
	assert.Equal(t, spread{1, 1.5, 2}, spreadOf([]float64{2, 1}))
}
