//go:build unix

package gateway

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/integration/internal/drive"
)

// program gives the command line of a client in another language. It takes its route from the environment,
// produces each line of its input, and prints each record that it consumes. It ends with its input, or at its
// first error, with refusedStatus if the client calls that one of authentication.
type program func(*testing.T) []string

const refusedStatus = 3

var (
	java       program = func(t *testing.T) []string { return broker.LocalJava(t).Words("testdata/Echo.java") }
	librdkafka program = func(t *testing.T) []string { return append(broker.LocalPython(t), "testdata/echo.py") }
)

func (p program) command(t *testing.T, r route) *exec.Cmd {
	words := p(t)
	command := exec.CommandContext(testContext(t), words[0], words[1:]...)
	command.Env = append(os.Environ(), "BOOTSTRAP="+r.addr, "CA_FILE="+r.caFile, "MECHANISM="+string(r.mechanism),
		"PRODUCER="+r.producer, "CONSUMER="+r.consumer, "PASSWORD="+r.password, "TOPIC="+r.topic)
	command.Stderr = t.Output()
	return command
}

func (p program) start(t *testing.T, r route) drive.Driver {
	command := p.command(t, r)
	stdin, err := command.StdinPipe()
	require.NoError(t, err)
	stdout, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() }) // The end of the test kills it.
	records := bufio.NewReader(stdout)
	return drive.Driver{
		Produce: func(_ context.Context, value []byte) error {
			_, err := fmt.Fprintf(stdin, "%s\n", value)
			return err
		},
		Consume: func(context.Context) ([][]byte, error) {
			line, err := records.ReadBytes('\n')
			return [][]byte{bytes.TrimSuffix(line, []byte("\n"))}, err
		},
	}
}

func (p program) refused(t *testing.T, r route) {
	command := p.command(t, r)
	_, err := command.StdinPipe() // It stays open until the program has ended.
	require.NoError(t, err)
	assert.EqualError(t, command.Run(), fmt.Sprint("exit status ", refusedStatus))
}
