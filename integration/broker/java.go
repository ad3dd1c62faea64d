package broker

import (
	"context"
	"path/filepath"
	"slices"
	"testing"
)

// Java runs programs on this machine with Kafka's jars on the class path. It needs no broker.
type Java struct{ site site }

// LocalJava returns this machine's Java. If Java or Maven is missing, it skips the test, or fails it if CI is "true".
// The extra artifacts and their dependencies are added to the class path.
func LocalJava(tb testing.TB, extra ...Artifact) Java {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), startTimeout)
	defer cancel()
	java, err := FindJava(ctx, extra...)
	needTool(tb, "with a local Java", err)
	return java
}

// FindJava is [LocalJava] outside a test. Its first use fetches the jars.
func FindJava(ctx context.Context, extra ...Artifact) (Java, error) {
	found, err := findJVMFor(ctx, pomWith(extra))
	if err != nil {
		return Java{}, err
	}
	local := found.(jvm)
	return Java{site{java: local.java, classPath: filepath.Join(local.jarDir, "*")}}, nil
}

// Command returns a java command line. Unlike [Java.Words], it omits the options that shorten the JVM's start but
// slow it down afterwards.
func (j Java) Command(args ...string) []string {
	return append([]string{j.site.java, "-cp", j.site.classPath}, args...)
}

// Run is [Broker.RunTool] on this machine. The tool may also be a Java source file.
func (j Java) Run(ctx context.Context, tool Tool, input string, args ...string) (string, error) {
	return runTool(ctx, tool, input, slices.Concat(j.Words(tool), args))
}

// Words returns the command line of a tool, for a test that talks to it while it runs.
func (j Java) Words(tool Tool) []string {
	return []string{j.site.java, "-XX:+UseSerialGC", shortRun, "-cp", j.site.classPath, string(tool)}
}
