package broker

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const dependencyPlugin = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0"

//go:embed pom.xml
var pom []byte

// Artifact is a file in Maven's repository.
type Artifact struct{ Group, Name, Version string }

func pomWith(extra []Artifact) []byte {
	const end = "</dependencies>"
	var added []byte
	for _, a := range extra {
		added = fmt.Appendf(added, "<dependency><groupId>%s</groupId><artifactId>%s</artifactId>", a.Group, a.Name)
		added = fmt.Appendf(added, "<version>%s</version></dependency>", a.Version)
	}
	return bytes.Replace(pom, []byte(end), append(added, end...), 1)
}

// cachedJars returns a directory of Kafka's jars, which Maven fills on first use.
func cachedJars(ctx context.Context, pom []byte) (string, error) {
	return cached("kafka-jars", pom, func(staging, jarDir string) error {
		if err := os.WriteFile(filepath.Join(staging, "pom.xml"), pom, 0o644); err != nil {
			return err
		}
		return fetchWithMaven(ctx, "Kafka's jars", staging, "copy-dependencies", "-DoutputDirectory="+jarDir)
	})
}

// fetchWithMaven runs a goal of the dependency plug-in in dir.
func fetchWithMaven(ctx context.Context, what, dir, goal string, options ...string) error {
	if _, err := exec.LookPath("mvn"); err != nil {
		return missingError("Java is there, but Maven (mvn), which fetches " + what + ", is not")
	}
	args := append([]string{"--quiet", "--batch-mode", dependencyPlugin + ":" + goal}, options...)
	maven := exec.CommandContext(ctx, "mvn", args...)
	maven.Dir = dir
	if output, err := maven.CombinedOutput(); err != nil {
		return fmt.Errorf("fetch %s: mvn: %w\n%s", what, err, output)
	}
	return nil
}
