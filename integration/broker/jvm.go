package broker

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

// oldestJava is what a Kafka 4 broker needs.
const oldestJava = 17

var javaRelease = regexp.MustCompile(`version "(\d+)`)

// jvm runs Kafka's jars on this machine's Java.
type jvm struct {
	java    string
	release int
	jarDir  string
}

func findJVM(ctx context.Context) (launcher, error) { return findJVMFor(ctx, pom) }

func findJVMFor(ctx context.Context, pom []byte) (launcher, error) {
	java := "java"
	if home := os.Getenv("JAVA_HOME"); home != "" {
		java = filepath.Join(home, "bin", "java")
	}
	// Finding the command is not enough: macOS has one even when it has no Java.
	banner, err := exec.CommandContext(ctx, java, "-version").CombinedOutput()
	match := javaRelease.FindSubmatch(banner)
	if err != nil || match == nil {
		return nil, missingError(fmt.Sprintf("Java is not installed (%s -version fails)", java))
	}
	release, err := strconv.Atoi(string(match[1]))
	if err != nil || release < oldestJava {
		return nil, missingError(fmt.Sprintf("Java is older than %d", oldestJava))
	}
	jarDir, err := cachedJars(ctx, pom)
	if err != nil {
		return nil, err
	}
	return jvm{java: java, release: release, jarDir: jarDir}, nil
}

func (j jvm) String() string { return fmt.Sprintf("a local JVM (Java %d)", j.release) }

func (j jvm) site(dir directory, _ portRange) site {
	return site{
		dir:       dir.path(),
		dataDir:   filepath.Join(dir.root, "data"),
		java:      j.java,
		classPath: filepath.Join(j.jarDir, "*"),
		bindHost:  loopback,
		start:     []string{"sh", filepath.Join(dir.path(), startScriptFile)},
	}
}
