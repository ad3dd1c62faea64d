package klink_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"net"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
)

func TestOneSelectorHoldsBothEndsOfSecureLinks(t *testing.T) {
	leaktest.Check(t)
	ca, err := certs.NewAuthority("test")
	require.NoError(t, err)
	sel, err := klink.NewSelector(klink.Config{
		TLS: &tls.Config{RootCAs: ca.Pool()}, SASL: scram.SHA512("alice", "secret"),
	})
	require.NoError(t, err)
	defer sel.Close()
	addr := listen(sel, ca)

	waiting := map[string][]byte{}
	for i := range 20 {
		id := strconv.Itoa(i)
		waiting[id] = bytes.Repeat([]byte(id), i*i*i*100)
		require.NoError(t, sel.Connect(id, addr))
		require.NoError(t, sel.Send(id, waiting[id]))
	}
	for len(waiting) > 0 {
		got, err := sel.Poll(t.Context(), time.Minute)
		require.NoError(t, err)
		require.Empty(t, got.Disconnected)
		for _, r := range got.Receives {
			if sent, isClient := waiting[r.ID]; isClient {
				require.True(t, bytes.Equal(sent, r.Payload))
				delete(waiting, r.ID)
				continue
			}
			info, _ := sel.Info(r.ID)
			require.Equal(t, "alice", info.Peer.Principal)
			require.NoError(t, sel.Forward(r.ID, r))
		}
	}
}

// firstOutcome connects a client to a server, and returns the client's peer once it is ready or has failed.
func firstOutcome(t *testing.T, client klink.Config, server klink.ServerConfig) (transport.Peer, *linkerr.Error) {
	t.Helper()
	sel, err := klink.NewServerSelector(server)
	require.NoError(t, err)
	defer sel.Close()
	builder, err := client.Builder()
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, sel.Listen("server", listener))
	require.NoError(t, sel.Connect("client", listener.Addr().String(), selector.WithBuilder(builder)))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for {
		got, err := sel.Poll(ctx, time.Minute)
		require.NoError(t, err)
		if slices.Contains(got.Ready, selector.Event{ID: "client"}) {
			info, _ := sel.Info("client")
			return info.Peer, nil
		}
		for _, d := range got.Disconnected {
			if d.ID == "client" {
				return d.Info.Peer, d.Err
			}
		}
	}
}

func TestPlainWithoutTLSNeedsBothEndsToOptIn(t *testing.T) {
	leaktest.Check(t)
	logIn := func(client, server bool) *linkerr.Error {
		_, failure := firstOutcome(t, klink.Config{SASL: plainClient, AllowCleartext: client}, klink.ServerConfig{
			SASL: plainServer, AllowCleartext: server,
		})
		return failure
	}
	require.Nil(t, logIn(true, true))
	require.ErrorIs(t, logIn(false, true), linkerr.Config)
	require.ErrorIs(t, logIn(true, false), linkerr.MechanismUnsupported)
}

func TestAClientSeesTheServersListOfVersions(t *testing.T) {
	leaktest.Check(t)
	metadata := transport.APIVersion{Key: 3, Min: 1, Max: 12}
	peer, failure := firstOutcome(t,
		klink.Config{SASL: plainClient, AllowCleartext: true},
		klink.ServerConfig{SASL: plainServer, AllowCleartext: true, APIVersions: []transport.APIVersion{metadata}})
	require.Nil(t, failure)
	require.Contains(t, peer.SASL.APIVersions, metadata)
}
