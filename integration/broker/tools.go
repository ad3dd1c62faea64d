package broker

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os/exec"
	"path"
	"slices"
	"strings"
)

// Tool is the main class of one of Kafka's own command-line tools.
type Tool string

// Kafka's tools.
const (
	APIVersionsTool     Tool = "org.apache.kafka.tools.BrokerApiVersionsCommand"
	ConsoleConsumerTool Tool = "org.apache.kafka.tools.consumer.ConsoleConsumer"
	ConsoleProducerTool Tool = "org.apache.kafka.tools.ConsoleProducer"
	TopicsTool          Tool = "org.apache.kafka.tools.TopicCommand"
)

// shortRun makes a JVM start faster. The broker does not use it, because it also makes TLS much slower.
const shortRun = "-XX:TieredStopAtLevel=1"

// RunTool runs a tool where the broker runs, with the given standard input, and returns its
// standard output. The error of a tool that fails holds all that it printed.
func (b *Broker) RunTool(ctx context.Context, tool Tool, input string, args ...string) (string, error) {
	return runTool(ctx, tool, input, slices.Concat(b.site.enter, b.java(shortRun, string(tool)), args))
}

func runTool(ctx context.Context, tool Tool, input string, words []string) (string, error) {
	command := exec.CommandContext(ctx, words[0], words[1:]...)
	var stdout, stderr strings.Builder
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(input), &stdout, &stderr
	if err := RunReaped(command); err != nil {
		return stdout.String(), fmt.Errorf("%s: %w\n%s%s", tool, err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

// WriteProperties writes a file for a tool's --command-config, and returns its path.
func (b *Broker) WriteProperties(properties Properties) (string, error) {
	return b.WriteFile(rand.Text()+".properties", properties.encode(b.site.dir))
}

// ClientProperties returns a Java client's settings for a protocol, with the broker's CA and
// the trusted client certificate where it has TLS.
func ClientProperties(protocol Protocol) Properties {
	properties := Properties{"security.protocol": string(protocol)}
	if protocol == ProtocolSSL || protocol == ProtocolSASLSSL {
		properties["ssl.truststore.type"] = "PEM"
		properties["ssl.truststore.location"] = path.Join(Dir, trustStoreFile)
		properties["ssl.keystore.type"] = "PEM"
		properties["ssl.keystore.location"] = path.Join(Dir, clientKeyStoreFile)
	}
	return properties
}

// WithLogin returns a copy of a Java client's settings that logs in by PLAIN or SCRAM.
func (p Properties) WithLogin(mechanism Mechanism, user User) Properties {
	module := scramLoginModule
	if mechanism == Plain {
		module = plainLoginModule
	}
	login := maps.Clone(p)
	login["sasl.mechanism"] = string(mechanism)
	login["sasl.jaas.config"] = fmt.Sprintf("%s required username=%q password=%q;", module, user.Name, user.Password)
	return login
}

// java returns a command line with Kafka on the class path.
func (b *Broker) java(args ...string) []string {
	words := []string{b.site.java, "-XX:+UseSerialGC", "-cp", b.site.classPath}
	for _, option := range b.config.JVMOptions {
		words = append(words, strings.ReplaceAll(option, Dir, b.site.dir))
	}
	return append(words, args...)
}
