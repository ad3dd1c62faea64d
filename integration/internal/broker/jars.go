package broker

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const copyDependencies = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies"

//go:embed pom.xml
var pom []byte

// cachedJars returns a directory of Kafka's jars, which Maven fills on first use.
func cachedJars(ctx context.Context) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256(pom)
	jarDir := filepath.Join(cache, "klink", fmt.Sprintf("kafka-jars-%x", digest[:6]))
	if exists(jarDir) {
		return jarDir, nil
	}
	if _, err := exec.LookPath("mvn"); err != nil {
		return "", missingError("Java is there, but Maven (mvn), which fetches Kafka's jars, is not")
	}
	if err := fetchJars(ctx, jarDir); err != nil {
		return "", fmt.Errorf("fetch Kafka's jars: %w", err)
	}
	return jarDir, nil
}

// fetchJars makes jarDir appear whole or not at all, so that a broken download is never reused.
func fetchJars(ctx context.Context, jarDir string) (err error) {
	if err := os.MkdirAll(filepath.Dir(jarDir), 0o755); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(filepath.Dir(jarDir), "fetching-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(staging)) }()

	if err := os.WriteFile(filepath.Join(staging, "pom.xml"), pom, 0o644); err != nil {
		return err
	}
	fetched := filepath.Join(staging, "jars")
	maven := exec.CommandContext(ctx, "mvn", "--quiet", "--batch-mode", copyDependencies, "-DoutputDirectory="+fetched)
	maven.Dir = staging
	if output, err := maven.CombinedOutput(); err != nil {
		return fmt.Errorf("mvn: %w\n%s", err, output)
	}
	// Another test binary may have finished first, with the same jars.
	if err := os.Rename(fetched, jarDir); err != nil && !exists(jarDir) {
		return err
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
