//go:build linux

package client

import (
	_ "embed"
	"os"
	"path/filepath"
	"strconv"

	"github.com/klink/klink/bench/internal/echo"
	"github.com/klink/klink/bench/internal/workload"
	"github.com/klink/klink/integration/broker"
)

//go:embed EchoClient.java
var javaSource []byte

// JavaCommand writes the Java client's source into dir, and returns the command line that runs it.
func JavaCommand(java broker.Java, dir string, server echo.Endpoint, w workload.Workload) ([]string, error) {
	source := filepath.Join(dir, "EchoClient.java")
	return java.Command(
		// The serial collector spends the least CPU, and a heap that is mapped at the start costs no faults later.
		"-XX:+UseSerialGC", "-Xms256m", "-XX:+AlwaysPreTouch", "-XX:-UsePerfData",
		source, server.SSL, string(server.CA),
		strconv.Itoa(w.Links), strconv.Itoa(w.FrameSize), strconv.Itoa(w.InFlight), strconv.Itoa(w.Repeats),
	), os.WriteFile(source, javaSource, 0o600)
}
