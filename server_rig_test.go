package klink_test

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
)

func eachTLSVersion(t *testing.T, test func(t *testing.T, version uint16)) {
	for _, version := range tlstest.Versions {
		t.Run(tls.VersionName(version), func(t *testing.T) {
			leaktest.Check(t)
			test(t, version)
		})
	}
}

// echoRig has a client and an echo server on one selector. Every host name leads to that server.
type echoRig struct {
	t     *testing.T
	sel   *selector.Selector
	port  string
	links int
}

// echoed is both ends' view of a round trip, or why the client's link ended.
type echoed struct {
	id             string
	client, server transport.Peer
	err            *linkerr.Error
}

func newEchoRig(t *testing.T, client klink.Config, server klink.ServerConfig) *echoRig {
	builder, err := server.Builder()
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	addr := listener.Addr().(*net.TCPAddr).AddrPort()
	client.Resolve = func(context.Context, string) ([]netip.AddrPort, error) { return []netip.AddrPort{addr}, nil }
	sel, err := klink.NewSelector(client)
	require.NoError(t, err)
	t.Cleanup(func() { sel.Close() })
	require.NoError(t, sel.Listen("server", listener, selector.WithBuilder(builder)))
	return &echoRig{t: t, sel: sel, port: strconv.Itoa(int(addr.Port()))}
}

func (r *echoRig) dial(host string) echoed {
	r.links++
	id := strconv.Itoa(r.links)
	require.NoError(r.t, r.sel.Connect(id, net.JoinHostPort(host, r.port)))
	return r.echo(id)
}

// echo also takes in the session ticket, which comes before the reply.
func (r *echoRig) echo(id string) echoed {
	require.NoError(r.t, r.sel.Send(id, []byte("ping")))
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	result := echoed{id: id}
	for {
		got, err := r.sel.Poll(ctx, time.Minute)
		require.NoError(r.t, err)
		for _, received := range got.Receives {
			info, _ := r.sel.Info(received.ID)
			if received.ID == id {
				result.client = info.Peer
				return result
			}
			result.server = info.Peer
			require.NoError(r.t, r.sel.Forward(received.ID, received))
		}
		for _, ended := range got.Disconnected {
			if ended.ID == id {
				result.client, result.err = ended.Info.Peer, ended.Err
				return result
			}
		}
	}
}

func (r *echoRig) succeeds() echoed {
	r.t.Helper()
	result := r.dial(tlstest.Host)
	require.Nil(r.t, result.err)
	return result
}

func (e echoed) failsWith(t *testing.T, cause linkerr.Cause) string {
	t.Helper()
	require.NotNil(t, e.err)
	require.Equal(t, cause, e.err.Cause, e.err.Error())
	return e.err.Error()
}

// storeDir is one end's key, chain and trust, each in a file.
type storeDir struct {
	t    *testing.T
	path string
}

func newStoreDir(t *testing.T, ca tlstest.CA, name string) storeDir {
	dir := storeDir{t, t.TempDir()}
	dir.issue(ca, name, "key", "chain")
	dir.write("trust", ca.PEM())
	return dir
}

// issue writes a new key with its certificate to the files, and returns it.
func (d storeDir) issue(ca tlstest.CA, name string, files ...string) []byte {
	store, err := certs.EncodePEM(ca.Identity(certs.Leaf{CommonName: name, Hosts: []string{tlstest.Host}})[0])
	require.NoError(d.t, err)
	for _, file := range files {
		d.write(file, store)
	}
	return store
}

func (d storeDir) write(file string, data []byte) {
	require.NoError(d.t, os.WriteFile(filepath.Join(d.path, file), data, 0o600))
}

func (d storeDir) open() *certs.Stores {
	source := func(file string) certs.Source { return certs.Source{Path: filepath.Join(d.path, file)} }
	stores, err := certs.Open(certs.Config{
		KeyStore: source("key"), Chain: source("chain"), TrustStore: source("trust"),
	})
	require.NoError(d.t, err)
	return stores
}
