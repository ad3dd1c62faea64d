//go:build unix

package proxy

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/integration/internal/drive"
)

// program gives the command line of a client in another language. It produces each line of its input, which is a
// partition, a blank and a value. It prints each value that it consumes. It ends with its input, or at its first error,
// with refusedStatus if the client calls that one of authentication.
type program func(*testing.T, route) []string

const refusedStatus = 3

var (
	java program = func(t *testing.T, r route) []string {
		return append(javaWords(t, "testdata/Echo.java"), javaSettings(t, r), r.topic)
	}
	librdkafka program = func(t *testing.T, r route) []string {
		words := append(broker.LocalPython(t), "testdata/echo.py", librdkafkaSettings(t, r), r.topic)
		if !strings.Contains(r.bootstrap, sniDomain) {
			return words
		}
		wrapper := broker.NeedLibrary(t, "libnss_wrapper.so")
		return append([]string{"env", "LD_PRELOAD=" + wrapper, "NSS_WRAPPER_HOSTS=" + hostsFile(t)}, words...)
	}
)

// hostsFile also has the brokers' own host, so that a client which learns of it reaches the trap.
func hostsFile(t *testing.T) string {
	return newFile(t, "hosts", fmt.Appendln(nil, "127.0.0.1", broker.Host, strings.Join(sniHosts, " ")))
}

func javaWords(t *testing.T, tool broker.Tool) []string {
	return slices.Insert(broker.LocalJava(t).Words(tool), 1, "-Djdk.net.hosts.file="+hostsFile(t))
}

func javaSettings(t *testing.T, r route) string {
	settings := broker.Properties{"bootstrap.servers": r.bootstrap, "security.protocol": r.protocol()}
	settings["request.timeout.ms"] = "30000" // This is the default, but one tool has 5 s and does not try again.
	if r.ca != nil {
		settings["ssl.truststore.type"], settings["ssl.truststore.location"] = "PEM", newFile(t, "ca.pem", r.ca.PEM())
	}
	if r.certificate != "" {
		settings["ssl.keystore.type"], settings["ssl.keystore.location"] = "PEM", r.certificate
	}
	if r.logsIn() {
		settings = settings.WithLogin(broker.SCRAMSHA512, r.user)
	}
	return newFile(t, "java.properties", properties(settings))
}

func librdkafkaSettings(t *testing.T, r route) string {
	settings := map[string]string{"bootstrap.servers": r.bootstrap, "security.protocol": r.protocol()}
	if r.ca != nil {
		settings["ssl.ca.pem"] = string(r.ca.PEM())
	}
	if r.certificate != "" {
		settings["ssl.key.location"], settings["ssl.certificate.location"] = r.certificate, r.certificate
	}
	if r.logsIn() {
		settings["sasl.mechanism"] = string(broker.SCRAMSHA256)
		settings["sasl.username"], settings["sasl.password"] = r.user.Name, r.user.Password
	}
	encoded, err := json.Marshal(settings)
	require.NoError(t, err)
	return newFile(t, "librdkafka.json", encoded)
}

func newCommand(ctx context.Context, t *testing.T, words []string) *exec.Cmd {
	command := exec.CommandContext(ctx, words[0], words[1:]...)
	command.Stderr = t.Output()
	return command
}

func (p program) start(t *testing.T, r route) drive.Driver {
	command := newCommand(t.Context(), t, p(t, r))
	stdin, err := command.StdinPipe()
	require.NoError(t, err)
	stdout, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() }) // The end of the test kills it.
	records := bufio.NewReader(stdout)
	return drive.Driver{
		Produce: func(_ context.Context, value []byte) error {
			_, err := fmt.Fprintf(stdin, "%d %s\n", partitionOf(value), value)
			return err
		},
		Consume: func(ctx context.Context) ([][]byte, error) {
			defer context.AfterFunc(ctx, func() { stdout.Close() })()
			line, err := records.ReadBytes('\n')
			if err != nil {
				return nil, err
			}
			return [][]byte{bytes.TrimSuffix(line, []byte("\n"))}, nil
		},
	}
}

func (p program) refused(t *testing.T, r route) {
	command := newCommand(stepContext(t), t, p(t, r))
	_, err := command.StdinPipe() // It stays open until the program has ended.
	require.NoError(t, err)
	assert.EqualError(t, command.Run(), fmt.Sprint("exit status ", refusedStatus))
}
