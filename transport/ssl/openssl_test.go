package ssl_test

import (
	"crypto/tls"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/linkerr"
)

// openssl is a running s_server or s_client. It sends its standard input, and prints what it receives.
type openssl struct {
	*loop
	stdin io.Writer

	mu     sync.Mutex
	output string // not yet matched
}

// openssl starts the peer for the rig's role, with the identity and the trust of the peer's settings.
func (r *rig) openssl(extra ...string) *openssl {
	if _, err := exec.LookPath("openssl"); err != nil {
		require.NotEqual(r.t, "true", os.Getenv("CI"), "CI needs openssl")
		r.t.Skip("openssl is not installed")
	}
	args := []string{"s_server", "-accept", "127.0.0.1:0"}
	if r.role == asServer {
		args = []string{"s_client", "-connect", r.listener.Addr().String(), "-verify_hostname", tlstest.Host}
	}
	version := map[uint16]string{tls.VersionTLS12: "-tls1_2", tls.VersionTLS13: "-tls1_3"}[r.version]
	args = append(args, version, "-msg", "-verify_return_error", "-CAfile", r.file(r.ca.PEM()))
	for _, identity := range r.theirs().Certificates {
		store, err := certs.EncodePEM(identity)
		require.NoError(r.t, err)
		args = append(args, "-cert", r.file(store))
	}
	if r.role == asClient && r.server.ClientAuth != tls.NoClientCert {
		args = append(args, "-Verify", "1")
	}

	o := &openssl{loop: r.loop}
	cmd := exec.CommandContext(r.t.Context(), "openssl", append(args, extra...)...)
	cmd.Stdout, cmd.Stderr = o, o
	var err error
	o.stdin, err = cmd.StdinPipe()
	require.NoError(r.t, err)
	require.NoError(r.t, cmd.Start())
	r.t.Cleanup(func() {
		_ = cmd.Wait() // The end of the test's context has killed it.
		if r.t.Failed() {
			r.t.Log(o.output)
		}
	})
	return o
}

func (r *rig) file(content []byte) string {
	path := filepath.Join(r.t.TempDir(), "file.pem")
	require.NoError(r.t, os.WriteFile(path, content, 0o600))
	return path
}

func (o *openssl) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.output += string(p)
	o.sel.Wakeup()
	return len(p), nil
}

// expect polls until openssl has printed a match after the last one, and returns its groups.
func (o *openssl) expect(pattern string) (groups []string) {
	o.t.Helper()
	wanted := regexp.MustCompile(pattern)
	o.until(func() bool {
		o.mu.Lock()
		defer o.mu.Unlock()
		if groups = wanted.FindStringSubmatch(o.output); groups != nil {
			_, o.output, _ = strings.Cut(o.output, groups[0])
		}
		return groups != nil
	})
	return groups
}

func (o *openssl) address() string { return o.expect(`ACCEPT (\S+)\n`)[1] }

func (o *openssl) exchange(l *link) {
	o.t.Helper()
	l.awaitReady()
	l.send("from klink")
	o.expect("from klink")
	write(o.t, o.stdin, frame("from openssl"))
	require.Equal(o.t, "from openssl", l.receive())
}

// withOpenSSL returns a link that has carried a frame each way.
func (r *rig) withOpenSSL(extra ...string) (l *link, o *openssl) {
	if o = r.openssl(extra...); r.role == asClient {
		l = r.dial(o.address())
	} else {
		l = r.adopt()
	}
	o.exchange(l)
	return l, o
}

func TestOpenSSLExchangesFramesAndHearsCloseNotify(t *testing.T) {
	leaktest.Check(t)
	eachEnd(t, func(t *testing.T, r *rig) {
		l, o := r.withOpenSSL()
		assert.Equal(t, r.version, l.peer().TLS.Version)
		l.close()
		o.expect(`<<< .*close_notify`)
	})
}

func TestOpenSSLServerTakesOurCertificateAndResumes(t *testing.T) {
	leaktest.Check(t)
	eachVersion(t, asClient, func(t *testing.T, r *rig) {
		r.mutual()
		o := r.openssl()
		addr := o.address()
		for _, resumed := range []bool{false, true} {
			l := r.dial(addr)
			o.expect(`subject=CN ?= ?alice`)
			o.exchange(l)
			assert.Equal(t, resumed, l.peer().TLS.DidResume)
			l.close()
			o.expect(`<<< .*close_notify`)
		}
	})
}

func TestOpenSSLClientProvesItsNameAndResumes(t *testing.T) {
	leaktest.Check(t)
	eachVersion(t, asServer, func(t *testing.T, r *rig) {
		r.mutual()
		session := r.file(nil)
		for _, flag := range []string{"-sess_out", "-sess_in"} {
			l, _ := r.withOpenSSL(flag, session)
			assert.Equal(t, flag == "-sess_in", l.peer().TLS.DidResume)
			assert.Equal(t, "CN=alice", l.peer().Principal)
		}
	})
}

func TestOpenSSLServersRefusalGivesItsCause(t *testing.T) {
	leaktest.Check(t)
	eachVersion(t, asClient, func(_ *testing.T, r *rig) {
		r.forged()
		addr := r.openssl().address()
		_ = r.dial(addr).endsWith(fatal(linkerr.ClientCertRefused))
		r.client.Certificates, r.builder = nil, nil
		_ = r.dial(addr).endsWith(fatal(linkerr.ClientCertRequired))
	})
}

func TestKeyUpdateFromOpenSSLKeepsTheLink(t *testing.T) {
	leaktest.Check(t)
	for _, ours := range []role{asClient, asServer} {
		t.Run(string(ours), func(t *testing.T) {
			l, o := newRig(t, ours, tls.VersionTLS13).withOpenSSL()
			write(t, o.stdin, []byte("k\n"))
			o.expect(`>>> .*KeyUpdate`)
			o.exchange(l)

			// The reply must go with no send to carry it.
			write(t, o.stdin, []byte("K\n"))
			o.expect(`<<< .*KeyUpdate`)
			o.exchange(l)
		})
	}
}

func TestRenegotiationDisconnectsWhateverTheSettings(t *testing.T) {
	leaktest.Check(t)
	for ours, command := range map[role]string{asClient: "r\n", asServer: "R\n"} {
		t.Run(string(ours), func(t *testing.T) {
			r := newRig(t, ours, tls.VersionTLS12)
			r.ours().Renegotiation = tls.RenegotiateFreelyAsClient
			l, o := r.withOpenSSL()
			write(t, o.stdin, []byte(command))
			_ = l.endsWith(dropped(linkerr.Protocol))
			o.expect(`<<< .*Alert.*(no_renegotiation|unexpected_message)`)
		})
	}
}
