package broker

import (
	_ "embed"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

// Release is an older release of Kafka.
type Release string

// The older releases.
const (
	Kafka39 Release = "3.9.2"
	// Kafka28 runs with ZooKeeper, in the same JVM.
	Kafka28 Release = "2.8.2"
)

const zooKeeperFile = "WithZooKeeper.java"

var (
	//go:embed WithZooKeeper.java
	zooKeeperProgram []byte

	currentRelease = regexp.MustCompile(`(kafka_2.13</artifactId>\s*<version>)[^<]+`)
	// The tools of older releases bring a second logging library.
	toolsDependency = regexp.MustCompile(
		`(?s)<dependency>\s*<groupId>[^<]+</groupId>\s*<artifactId>kafka-tools<.*?</dependency>`)
)

func (r Release) pom() []byte {
	return currentRelease.ReplaceAll(toolsDependency.ReplaceAll(pom, nil), []byte("${1}"+r))
}

// useZooKeeper turns the files of a current broker into those of Kafka 2.8. ZooKeeper takes the controller's port.
func (b *Broker) useZooKeeper(files map[string][]byte) error {
	properties, port := b.serverProperties(), b.port(controllerListener)
	for _, key := range []string{"process.roles", "node.id", "controller.quorum.voters", "controller.listener.names"} {
		delete(properties, key)
	}
	for _, key := range []string{"listeners", "advertised.listeners"} {
		_, properties[key], _ = strings.Cut(properties[key], ",") // The controller's is the first.
	}
	properties["broker.id"], properties["zookeeper.connect"] = "1", fmt.Sprintf("%s:%d", loopback, port)
	// This release reads a PEM key from a file only if the key is encrypted.
	for key, file := range maps.Clone(properties) {
		if prefix, ok := strings.CutSuffix(key, "ssl.keystore.location"); ok {
			store, err := os.ReadFile(filepath.Join(b.dir.path(), path.Base(file)))
			if err != nil {
				return err
			}
			delete(properties, key)
			properties[prefix+"ssl.keystore.key"] = string(store)
			properties[prefix+"ssl.keystore.certificate.chain"] = string(store)
		}
	}
	in := func(file string) string { return path.Join(b.site.dir, file) }
	serve := b.java("-Xmx512m", "-Dlog4j2.configurationFile="+in(loggingFile), "-Dzookeeper.sasl.client=false",
		in(zooKeeperFile), fmt.Sprint(port), b.site.dataDir+"-zookeeper", in(propertiesFile))
	files[propertiesFile], files[zooKeeperFile] = properties.encode(b.site.dir), zooKeeperProgram
	files[startScriptFile] = fmt.Appendf(nil, "exec %s\n", shellWords(serve))
	return nil
}
