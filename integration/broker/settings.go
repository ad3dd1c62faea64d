package broker

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"maps"
	"path"
	"strings"
)

const (
	propertiesFile = "server.properties"
	loggingFile    = "log4j2.properties"
	// startScriptFile is also named in compose.yaml.
	startScriptFile = "start.sh"

	plainLoginModule = "org.apache.kafka.common.security.plain.PlainLoginModule"
	scramLoginModule = "org.apache.kafka.common.security.scram.ScramLoginModule"
)

//go:embed log4j2.properties
var logging []byte

// writeSettings generates the one configuration that both launchers run.
func (b *Broker) writeSettings() error {
	files := map[string][]byte{
		propertiesFile:  b.serverProperties().encode(b.site.dir),
		loggingFile:     logging,
		startScriptFile: b.startScript(),
	}
	if b.config.Release == Kafka28 {
		if err := b.useZooKeeper(files); err != nil {
			return err
		}
	}
	maps.Copy(files, b.config.Files)
	for name, content := range files {
		if err := b.dir.write(name, content); err != nil {
			return err
		}
	}
	return nil
}

func (b *Broker) serverProperties() Properties {
	var bound, advertised, protocols []string
	for _, l := range b.config.Listeners {
		bound = append(bound, fmt.Sprintf("%s://%s:%d", l.Name, b.site.bindHost, b.port(l.Name)))
		advertised = append(advertised, l.Name+"://"+cmp.Or(l.Advertised, b.Addr(l.Name)))
		protocols = append(protocols, l.Name+":"+string(l.Protocol))
	}
	properties := Properties{
		"process.roles":                  "broker,controller",
		"node.id":                        "1",
		"controller.quorum.voters":       fmt.Sprintf("1@%s:%d", loopback, b.port(controllerListener)),
		"controller.listener.names":      controllerListener,
		"inter.broker.listener.name":     adminListener,
		"listeners":                      strings.Join(bound, ","),
		"advertised.listeners":           strings.Join(advertised, ","),
		"listener.security.protocol.map": strings.Join(protocols, ","),
		"log.dirs":                       b.site.dataDir,

		"ssl.keystore.type":       "PEM",
		"ssl.keystore.location":   path.Join(Dir, brokerKeyStoreFile),
		"ssl.truststore.type":     "PEM",
		"ssl.truststore.location": path.Join(Dir, trustStoreFile),

		// One small node, on which consumer groups form at once.
		"offsets.topic.replication.factor": "1",
		"offsets.topic.num.partitions":     "1",
		"group.initial.rebalance.delay.ms": "0",
		"num.network.threads":              "1",
		"log.cleaner.dedupe.buffer.size":   "4194304",
		// Tests open hundreds of links at once; the default backlog of 50 would drop their SYNs.
		"socket.listen.backlog.size": "4096",
		// A misspelt topic should fail its test.
		"auto.create.topics.enable": "false",
	}
	for _, l := range b.config.Listeners {
		for key, value := range l.properties() {
			properties["listener.name."+strings.ToLower(l.Name)+"."+key] = value
		}
	}
	maps.Copy(properties, b.config.Settings)
	return properties
}

func (l Listener) properties() Properties {
	properties := Properties{}
	if l.Certificate != nil {
		properties["ssl.keystore.location"] = path.Join(Dir, l.keyStoreFile())
	}
	var offered []string
	for _, mechanism := range l.Mechanisms {
		offered = append(offered, string(mechanism))
		jaas := strings.ToLower(string(mechanism)) + ".sasl.jaas.config"
		switch mechanism {
		case Plain:
			properties[jaas] = fmt.Sprintf("%s required user_%s=%q;", plainLoginModule, Alice.Name, Alice.Password)
		case SCRAMSHA256, SCRAMSHA512:
			properties[jaas] = scramLoginModule + " required;"
		}
	}
	if len(offered) > 0 {
		properties["sasl.enabled.mechanisms"] = strings.Join(offered, ",")
	}
	maps.Copy(properties, l.Settings)
	return properties
}

func (b *Broker) startScript() []byte {
	properties := path.Join(b.site.dir, propertiesFile)
	format := b.java(shortRun, "kafka.tools.StorageTool", "format", "--cluster-id", b.clusterID(),
		"--config", properties)
	return fmt.Appendf(nil, "%s && exec %s\n", shellWords(format), shellWords(b.serveCommand()))
}

// clusterID is any 16 bytes in base64. It comes from the CA, which only the nodes of one cluster share.
func (b *Broker) clusterID() string {
	sum := sha256.Sum256(b.CA.PEM())
	return base64.RawURLEncoding.EncodeToString(append([]byte("klink"), sum[:11]...))
}

// serveCommand runs the broker on storage that has been formatted.
func (b *Broker) serveCommand() []string {
	logTo := "-Dlog4j2.configurationFile=" + path.Join(b.site.dir, loggingFile)
	return b.java("-Xmx512m", logTo, "kafka.Kafka", path.Join(b.site.dir, propertiesFile))
}

func shellWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}
