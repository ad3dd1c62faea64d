//go:build unix

package older

import (
	"context"
	"encoding/binary"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/probe"
	"github.com/klink/klink/transport"
)

// testTimeout is reached only by a test that is failing.
const testTimeout = time.Minute

func passwords(password string) []authenticator.Mechanism {
	name := broker.Alice.Name
	return []authenticator.Mechanism{
		plain.New(name, password), scram.SHA256(name, password), scram.SHA512(name, password),
	}
}

// ask makes a request through a dialer, which a SASL listener answers only after a login.
func ask(cfg klink.Config, addr string) (transport.Peer, error) {
	cfg.SetupTimeout = testTimeout
	dialer, err := klink.NewDialer(cfg)
	if err != nil {
		return transport.Peer{}, err
	}
	conn, err := dialer.Dial("tcp", addr)
	if err != nil {
		return transport.Peer{}, err
	}
	defer conn.Close()
	var size uint32
	if err = conn.SetDeadline(time.Now().Add(testTimeout)); err == nil {
		_, err = conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, &kmsg.MetadataRequest{Version: 8}, 1))
	}
	if err == nil {
		err = binary.Read(conn, binary.BigEndian, &size)
	}
	if err == nil {
		_, err = io.CopyN(io.Discard, conn, int64(size))
	}
	return conn.(klink.Conn).Peer(), err
}

// probeOne runs on a selector, and returns the first failure.
func probeOne(t *testing.T, cfg klink.Config, addr string) error {
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	defer cancel()
	cfg.Brokers = []string{addr}
	return probe.Run(ctx, cfg, probe.Options{}).Err()
}

func requireServed(t *testing.T, cfg klink.Config, addr string) transport.Peer {
	t.Helper()
	peer, err := ask(cfg, addr)
	require.NoError(t, err, cfg)
	require.NoError(t, probeOne(t, cfg, addr), cfg)
	return peer
}

type mistake struct {
	addr   string
	config klink.Config
	cause  linkerr.Cause
}

func checkMistakes(t *testing.T, mistakes map[string]mistake) {
	for name, m := range mistakes {
		_, err := ask(m.config, m.addr)
		assert.ErrorIs(t, err, m.cause, "%s, under the dialer: %v", name, err)
		err = probeOne(t, m.config, m.addr)
		assert.ErrorIs(t, err, m.cause, "%s, in the probe: %v", name, err)
	}
}
