package broker

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	keycloakVersion  = "26.7.3"
	keycloakArtifact = "org.keycloak:keycloak-quarkus-dist:" + keycloakVersion + ":tar.gz"
	keycloakArchive  = "keycloak-quarkus-dist-" + keycloakVersion + ".tar.gz"

	// keycloakTimeout leaves room for the first download, and for a start on a busy machine.
	keycloakTimeout = 8 * time.Minute
)

// Keycloak is a running identity provider.
type Keycloak struct {
	// URL is its base URL, such as "http://127.0.0.1:8080".
	URL string
	// PID is the id of its JVM.
	PID int
}

// StartKeycloak runs Keycloak on loopback until the test ends, with the realm that the JSON describes. Maven fetches
// it on first use. It skips the test where Java or Maven is missing, or fails it if CI is "true".
func StartKeycloak(tb testing.TB, realm []byte) Keycloak {
	tb.Helper()
	java := LocalJava(tb)
	ctx, cancel := context.WithTimeout(tb.Context(), keycloakTimeout)
	defer cancel()
	cache, err := cached("keycloak", []byte(keycloakArtifact), func(staging, dir string) error {
		return fetchWithMaven(ctx, "Keycloak", staging, "copy",
			"-Dartifact="+keycloakArtifact, "-DoutputDirectory="+dir)
	})
	needTool(tb, "with Keycloak", err)

	// Each run unpacks its own copy, since Keycloak writes to its directory.
	home := tb.TempDir()
	unpack := exec.CommandContext(ctx, "tar", "-xzf", filepath.Join(cache, keycloakArchive),
		"--strip-components=1", "-C", home)
	output, err := unpack.CombinedOutput()
	require.NoError(tb, err, "unpack Keycloak: %s", output)
	imports := filepath.Join(home, "data", "import")
	require.NoError(tb, os.MkdirAll(imports, 0o700))
	require.NoError(tb, os.WriteFile(filepath.Join(imports, "import.json"), realm, 0o600))

	ports, err := freePorts([]Listener{{Name: "HTTP"}, {Name: "MANAGEMENT"}})
	require.NoError(tb, err)
	// With a local cache, Keycloak opens no port for a cluster.
	command := exec.Command(filepath.Join(home, "bin", "kc.sh"), "start-dev", "--import-realm", "--cache=local",
		"--http-host="+loopback, "--http-port="+strconv.Itoa(ports.first),
		"--http-management-host="+loopback, "--http-management-port="+strconv.Itoa(ports.last))
	// The rest of the environment is left out, since variables such as DEBUG and KC_* open further ports.
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "JAVA=" + java.site.java, "JAVA_OPTS_APPEND=" + shortRun}
	runUntilListening(ctx, tb, command)
	return Keycloak{URL: "http://" + net.JoinHostPort(loopback, strconv.Itoa(ports.first)), PID: command.Process.Pid}
}

// runUntilListening starts Keycloak, and waits until it listens. If the test fails, Keycloak's log is printed.
func runUntilListening(ctx context.Context, tb testing.TB, command *exec.Cmd) {
	tb.Helper()
	output, err := command.StdoutPipe()
	require.NoError(tb, err)
	command.Stderr = command.Stdout
	require.NoError(tb, command.Start())
	reaper, err := startReaper(command.Process, "", nil)
	require.NoError(tb, err)

	var log strings.Builder
	listening, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			fmt.Fprintln(&log, lines.Text())
			if strings.Contains(lines.Text(), "Listening on:") {
				close(listening)
				break
			}
		}
		_, _ = io.Copy(&log, output) // It ends with the process.
	}()
	tb.Cleanup(func() {
		err := reaper.reap()
		<-ended
		_ = command.Wait() // It was killed.
		if tb.Failed() {
			tb.Logf("Keycloak's log:\n%s", &log)
		}
		require.NoError(tb, err)
	})
	select {
	case <-listening:
	case <-ended:
		tb.Fatal("Keycloak ended before it listened")
	case <-ctx.Done():
		tb.Fatal("Keycloak did not start in time")
	}
}
