package broker

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const copyDependencies = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies"

//go:embed pom.xml
var pom []byte

// cachedJars returns a directory of Kafka's jars, which Maven fills on first use.
func cachedJars(ctx context.Context, pom []byte) (string, error) {
	return cached("kafka-jars", pom, func(staging, jarDir string) error {
		if _, err := exec.LookPath("mvn"); err != nil {
			return missingError("Java is there, but Maven (mvn), which fetches Kafka's jars, is not")
		}
		if err := os.WriteFile(filepath.Join(staging, "pom.xml"), pom, 0o644); err != nil {
			return err
		}
		maven := exec.CommandContext(ctx, "mvn", "--quiet", "--batch-mode", copyDependencies, "-DoutputDirectory="+jarDir)
		maven.Dir = staging
		if output, err := maven.CombinedOutput(); err != nil {
			return fmt.Errorf("fetch Kafka's jars: mvn: %w\n%s", err, output)
		}
		return nil
	})
}
