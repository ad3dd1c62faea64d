package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/probe"
	"github.com/klink/klink/transport"
)

// silentPort takes connections, by the kernel's backlog, and never answers.
func silentPort(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func TestProbeScripts(t *testing.T) {
	leaktest.Check(t)
	server, err := klinktest.Start(klinktest.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { server.Close() })
	ending, err := klinktest.Start(klinktest.Options{Protocol: klinktest.SASLPlaintext, SessionLifetime: time.Hour})
	require.NoError(t, err)
	t.Cleanup(func() { ending.Close() })
	open, err := klinktest.Start(klinktest.Options{Protocol: klinktest.Plaintext})
	require.NoError(t, err)
	t.Cleanup(func() { open.Close() })
	_, endingPassword := ending.Credentials()
	silent := silentPort(t).Addr().String()
	user, password := server.Credentials()
	identity, err := server.CA().Issue(certs.Leaf{CommonName: "ours", NotAfter: time.Now().Add(60 * time.Hour)})
	require.NoError(t, err)
	keyStore, err := certs.EncodePEM(identity)
	require.NoError(t, err)
	testscript.Run(t, testscript.Params{
		Dir:  filepath.Join("testdata", "probe"),
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "one-object": oneObject},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "BROKER="+server.Addr(), "SILENT="+silent, "NAME="+user, "PASSWORD="+password)
			env.Vars = append(env.Vars, "ENDING="+ending.Addr(), "ENDING_PASSWORD="+endingPassword, "OPEN="+open.Addr())
			// Under -race each of the many runs would linger for a second.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			settings := env.Getenv("WORK") + "/client.properties"
			lines := []string{
				"bootstrap.servers=" + server.Addr(), "security.protocol=SASL_SSL", "sasl.mechanism=SCRAM-SHA-512",
				"ssl.truststore.type=PEM", "ssl.truststore.location=ca.pem",
				`sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required ` +
					`username="` + user + `" password="` + password + `";`,
			}
			if err := os.WriteFile(settings, []byte(strings.Join(lines, "\n")), 0o600); err != nil {
				return err
			}
			if err := os.WriteFile(env.Getenv("WORK")+"/ours.pem", keyStore, 0o600); err != nil {
				return err
			}
			return os.WriteFile(env.Getenv("WORK")+"/ca.pem", server.CA().PEM(), 0o600)
		},
	})
}

// oneObject checks that the output is one JSON object with the fields that are promised, and no others.
func oneObject(ts *testscript.TestScript, _ bool, _ []string) {
	var object map[string]json.RawMessage
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &object))
	for _, field := range []string{"ok", "stage", "cause", "message", "hint", "warnings", "links"} {
		if value := string(object[field]); value == "" || value == "null" {
			ts.Fatalf("no value for %s", field)
		}
		delete(object, field)
	}
	if stderr := ts.ReadFile("stderr"); len(object) > 0 || stderr != "" {
		ts.Fatalf("further fields %s, or messages %q", object, stderr)
	}
}

func TestCtrlCEndsAProbeThatWaits(t *testing.T) {
	leaktest.Check(t)
	if runtime.GOOS == "windows" {
		t.Skip("os.Process.Signal cannot send Ctrl-C")
	}
	for _, asJSON := range []string{"--json=false", "--json"} {
		listener := silentPort(t)
		command := exec.CommandContext(t.Context(), "klink", "probe", "-b", listener.Addr().String(),
			"--timeout", "1h", asJSON)
		var stdout, stderr strings.Builder
		command.Stdout, command.Stderr = &stdout, &stderr
		require.NoError(t, command.Start())
		conn, err := listener.Accept()
		require.NoError(t, err)

		assert.NoError(t, command.Process.Signal(os.Interrupt))
		assert.EqualError(t, command.Wait(), "exit status 130")
		conn.Close()
		if asJSON == "--json" {
			assert.True(t, json.Valid([]byte(stdout.String())))
			assert.Contains(t, stdout.String(), `"ok": false`)
		} else {
			assert.Equal(t, "klink: interrupted\n", stdout.String()+stderr.String())
		}
	}
}

func TestAPeersTextPutsNoControlCharacterOnTheTerminal(t *testing.T) {
	const hostile = "a\x1b[2J\r\nok\x7f\u009b\u202e"
	ca, err := certs.NewAuthority(hostile)
	require.NoError(t, err)
	root := ca.Certificate()
	root.DNSNames = []string{hostile}
	failure := linkerr.Errorf(linkerr.Protocol, "%s", hostile).At(hostile, linkerr.StageData)
	failure.Hint = hostile
	report := probe.Report{Failure: failure, Warnings: []string{hostile}, Links: []probe.Link{{
		Addr: hostile, Failure: failure, Cluster: &probe.Cluster{ID: hostile},
		Timings: []channel.Timing{{Stage: linkerr.StageTLS}, {Stage: linkerr.StageSASL}, {Stage: linkerr.StageData}},
		Peer: transport.Peer{
			TLS:  &tls.ConnectionState{PeerCertificates: []*x509.Certificate{root}},
			SASL: &transport.Login{Offered: []string{hostile}},
		},
		Listener: &probe.Listener{Mechanisms: []string{hostile}},
		Changes:  []probe.Change{{Key: "sasl.mechanism", Value: hostile}},
	}}}
	for name, write := range map[string]func(io.Writer){
		"text":     func(out io.Writer) { newProbePrinter(out).report(klink.Config{}, report) },
		"JSON":     func(out io.Writer) { writeJSON(out, report) },
		"progress": func(out io.Writer) { (&progressLine{out: out, width: 200}).show(probe.Progress{Addr: hostile}) },
	} {
		var out strings.Builder
		write(&out)
		shown := strings.TrimPrefix(out.String(), "\r")
		assert.Contains(t, shown, `\x1b[2J`, name)
		assert.NotContains(t, shown, "\nok", name)
		assert.False(t, strings.ContainsFunc(shown, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }),
			"%s: %q", name, shown)
	}
}
