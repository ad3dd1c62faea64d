package broker

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// engineTimeout limits the wait for a Docker engine that is installed but hangs.
const engineTimeout = 10 * time.Second

const integrationModule = "github.com/klink/klink/integration"

// docker runs the apache/kafka image through compose.yaml.
type docker struct {
	compose     []string
	composeFile string
}

func findDocker(ctx context.Context) (launcher, error) {
	if !succeeds(ctx, "docker", "info") {
		return nil, missingError("no Docker engine answers")
	}
	var compose []string
	switch {
	case succeeds(ctx, "docker", "compose", "version"):
		compose = []string{"docker", "compose"}
	case succeeds(ctx, "docker-compose", "version"):
		compose = []string{"docker-compose"}
	default:
		return nil, missingError("Docker Compose is not installed")
	}
	// Look the module up by name, because the benchmarks start a broker from another module.
	moduleDir, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", integrationModule).Output()
	if err != nil {
		return nil, fmt.Errorf("find compose.yaml: %w", err)
	}
	composeFile := filepath.Join(strings.TrimSpace(string(moduleDir)), "compose.yaml")
	return docker{compose: compose, composeFile: composeFile}, nil
}

func succeeds(ctx context.Context, name string, args ...string) bool {
	ctx, cancel := context.WithTimeout(ctx, engineTimeout)
	defer cancel()
	return exec.CommandContext(ctx, name, args...).Run() == nil
}

func (d docker) String() string { return "Docker Compose" }

func (d docker) site(dir directory, ports portRange) site {
	variables := []string{
		"env",
		"KLINK_BROKER_DIR=" + dir.path(),
		fmt.Sprintf("KLINK_BROKER_PORTS=%d-%d", ports.first, ports.last),
	}
	project := []string{"--file", d.composeFile, "--project-name", filepath.Base(dir.root)}
	compose := func(args ...string) []string { return slices.Concat(variables, d.compose, project, args) }
	return site{
		dir: "/klink",
		// Data stays in the container, whose user would otherwise leave files that we cannot remove.
		dataDir:   "/tmp/klink-data",
		java:      "java",
		classPath: "/opt/kafka/libs/*",
		// Published ports arrive on the container's own interface. Outside, they are on loopback.
		bindHost: "0.0.0.0",
		start:    compose("up", "--abort-on-container-exit", "--no-color", "--no-log-prefix"),
		tearDown: compose("down", "--volumes", "--timeout", "0"),
		enter:    compose("exec", "-T", "kafka"),
	}
}
