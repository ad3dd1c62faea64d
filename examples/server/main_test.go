package main

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/internal/testkit/leaktest"
)

func TestEachFrameIsAnsweredWithItsPrincipal(t *testing.T) {
	leaktest.Check(t)
	file := filepath.Join(t.TempDir(), "server.properties")
	require.NoError(t, os.WriteFile(file, []byte(`security.protocol=SASL_PLAINTEXT
sasl.enabled.mechanisms=SCRAM-SHA-256
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required user_alice="secret";
`), 0o600))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- serve(ctx, file, listener) }()

	dialer, err := klink.NewDialer(klink.Config{SASL: scram.SHA256("alice", "secret")})
	require.NoError(t, err)
	conn, err := dialer.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	_, err = io.WriteString(conn, "\x00\x00\x00\x04ping\x00\x00\x00\x04ping")
	require.NoError(t, err)
	replies := make([]byte, 18)
	_, err = io.ReadFull(conn, replies)
	require.NoError(t, err)
	assert.Equal(t, "\x00\x00\x00\x05alice\x00\x00\x00\x05alice", string(replies))

	require.NoError(t, conn.Close())
	stop()
	assert.ErrorIs(t, <-served, context.Canceled)
}
