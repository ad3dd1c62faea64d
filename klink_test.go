//go:build unix

package klink_test

import (
	"bytes"
	"crypto/tls"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/leaktest"
	"github.com/klink/klink/selector"
)

func TestOneSelectorHoldsBothEndsOfSecureLinks(t *testing.T) {
	leaktest.Check(t)
	ca, err := certs.NewAuthority("test")
	require.NoError(t, err)
	identity, err := ca.Issue(certs.Leaf{Hosts: []string{"127.0.0.1"}})
	require.NoError(t, err)
	users := scram.Users(scram.HashSHA512, map[string]string{"alice": "secret"})
	server, err := klink.ServerConfig{
		TLS:  &tls.Config{Certificates: []tls.Certificate{identity}},
		SASL: []authenticator.ServerMechanism{scram.Server(scram.HashSHA512, users)},
	}.Builder()
	require.NoError(t, err)
	sel, err := klink.NewSelector(klink.Config{TLS: &tls.Config{RootCAs: ca.Pool()}, SASL: scram.SHA512("alice", "secret")})
	require.NoError(t, err)
	defer sel.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, sel.Listen("server", listener, selector.WithBuilder(server)))

	waiting := map[string][]byte{}
	for i := range 20 {
		id := strconv.Itoa(i)
		waiting[id] = bytes.Repeat([]byte(id), i*i*i*100)
		require.NoError(t, sel.Connect(id, listener.Addr().String()))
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
