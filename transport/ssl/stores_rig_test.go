package ssl_test

import (
	"crypto/tls"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/linkerr"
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

// echoRig has both of our ends on one loop. Every host name leads to its server.
type echoRig struct {
	*rig
	// accepted has the server's end of each client's link.
	accepted map[string]*link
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
	client.Resolve = toLoopback
	sel, err := klink.NewSelector(client)
	require.NoError(t, err)
	t.Cleanup(func() { sel.Close() })
	return &echoRig{
		&rig{loop: &loop{t: t, sel: sel, links: map[string]*link{}}, listener: listen(t), builder: builder},
		map[string]*link{},
	}
}

func (r *echoRig) dial(host string) echoed {
	_, port, err := net.SplitHostPort(r.listener.Addr().String())
	require.NoError(r.t, err)
	client := r.newLink()
	require.NoError(r.t, r.sel.Connect(client.id, net.JoinHostPort(host, port)))
	r.accepted[client.id] = r.adopt()
	return r.echo(client.id)
}

// echo also takes in the session ticket, which comes before the reply.
func (r *echoRig) echo(id string) echoed {
	client, server := r.links[id], r.accepted[id]
	if client.end == nil {
		client.send("ping")
	}
	r.until(func() bool { return len(server.frames) > 0 || client.end != nil })
	if client.end != nil {
		return echoed{id: id, client: client.end.Info.Peer, err: client.end.Err}
	}
	server.send(server.receive())
	client.receive()
	return echoed{id: id, client: client.peer(), server: server.peer()}
}

func (r *echoRig) succeeds() echoed {
	r.t.Helper()
	result := r.dial(tlstest.Host)
	require.Nil(r.t, result.err)
	return result
}

// resumes leaves the client with a session that is known to resume.
func (r *echoRig) resumes() echoed {
	r.t.Helper()
	r.succeeds()
	result := r.succeeds()
	require.True(r.t, result.client.TLS.DidResume)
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
