package config_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/config"
)

func TestSettingsThatAskForSecurityAreNeverPlaintext(t *testing.T) {
	for text, want := range map[string]string{
		"spring.kafka.properties.security.protocol=SSL":            "--prefix spring.kafka.properties. ",
		"spring.kafka.ssl.trust-store-location=ca.jks":             "line 1: spring.kafka.ssl.trust-store-location: ",
		"spring.kafka.jaas.enabled=true":                           "spring.kafka.jaas.enabled",
		"spring:\n  kafka:\n    security:\n      protocol: SSL":    "line 4: spring.kafka.security.protocol: ",
		"A.security.protocol=SSL\nB.bootstrap.servers=b:1":         `config.WithPrefix("A.") (other prefixes: B.)`,
		"producer." + aliceLogin:                                   "line 1: producer.sasl.jaas.config: ",
		"CONNECT_SECURITY_PROTOCOL=SASL_SSL":                       "--prefix CONNECT_ ",
		"export KAFKA_SECURITY_PROTOCOL='SSL'":                     "--prefix KAFKA_ ",
		"group.id=g\nexport KAFKA_SECURITY_PROTOCOL=SSL":           "line 2: ",
		"SECURITY.PROTOCOL=SSL":                                    "write it as security.protocol",
		"securityProtocol=SaslSsl":                                 "write it as security.protocol",
		`"security.protocol" = "SSL"`:                              `line 1: "security.protocol": `,
		"'security.protocol': 'SSL',":                              "write it as security.protocol",
		"secuirty.protocol=SSL":                                    "secuirty.protocol",
		"-Dsecurity.protocol=SSL":                                  "line 1: ",
		"ENV KAFKA_SECURITY_PROTOCOL SSL":                          "line 1: ",
		`props.put("security.protocol", "SASL_SSL");`:              "line 1: ",
		"client.id=a\\\nsecurity.protocol=SSL":                     "line 1: client.id: ",
		"env:\n  - name: KAFKA_SECURITY_PROTOCOL\n    value: SSL":  "line 3: env.0.value: ",
		"environment:\n  - KAFKA_SECURITY_PROTOCOL=SSL\n  - A=b":   "line 1: environment: ",
		"spring.kafka.jaas.options.username=u":                     "line 1: ",
		"output.kafka:\n  ssl.certificate_authorities: [ca.pem]":   "line 2: ",
		"KAFKA_URL=kafka+ssl://b:1":                                "line 1: ",
		"KAFKA_TRUSTED_CERT=x":                                     "line 1: ",
		"ssl_cafile=ca.pem":                                        "line 1: ",
		"sasl_plain_password=" + secret:                            "line 1: ",
		"KAFKA_TLS_ENABLED=true":                                   "KAFKA_TLS_ENABLED",
		"bootstrap.servers=SASL_SSL://b:1":                         "bootstrap.servers",
		"sasl.mechanism=PLAIN\n" + aliceLogin:                      "sasl.mechanism",
		"ssl.ca.location=ca.pem":                                   "set security.protocol to SSL",
		"security.protocol=SSL\nsecurity.protocol=":                "line 1: security.protocol: ",
		"sasl.username=u\nproducer.sasl.password:" + secret + "==": "sasl.username",
	} {
		for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n"} {
			t.Run(want, func(t *testing.T) {
				message := refusal(t, saved)
				assert.Contains(t, message, "would be PLAINTEXT")
				assert.Contains(t, message, want)
				assert.Equal(t, "PLAINTEXT", read(t, saved, override("security.protocol", "PLAINTEXT")).Protocol())
			})
		}
	}
	assert.Contains(t, refusal(t, "", override("SECURITY_PROTOCOL", "SSL")), "write it as security.protocol")
	_, err := config.FromMap(map[string]string{"kafka.security.protocol": "SSL"})
	assert.ErrorContains(t, err, "--prefix kafka. ")
}

func TestAProtocolUnderAPrefixWithoutBrokersIsNotAnotherClusters(t *testing.T) {
	for _, line := range []string{
		"spring.cloud.stream.kafka.binder.configuration.security.protocol=SASL_SSL",
		"%prod.kafka.security.protocol=SASL_SSL",
		"export KAFKA_SECURITY_PROTOCOL=SSL", "kafka.sasl.user=alice",
	} {
		assert.Contains(t, refusal(t, "kafka.bootstrap.servers=a:1\n"+line, config.WithPrefix("kafka.")),
			"would be PLAINTEXT", line)
	}
	unrelated := "KAFKA_BOOTSTRAP_SERVERS=a:1\nSSL_CERT_FILE=ca.pem\nUSE_TLS=1"
	assert.Equal(t, "PLAINTEXT", read(t, unrelated, config.WithPrefix("KAFKA_")).Protocol())
}

func TestAnEmptyKeyBeforeAnIndentedLineIsNoYAML(t *testing.T) {
	assert.Equal(t, "SSL", read(t, "client.id:\n  security.protocol: SSL").Protocol())
	assert.Equal(t, []string{"a:1", "b:1"}, read(t, "bootstrap.servers:\n  - a:1\n  - b:1").Brokers)
}

func TestSecurityOfOtherServicesIsNoError(t *testing.T) {
	for _, text := range []string{
		"schema.registry.ssl.truststore.location=ca.jks", "server.ssl.enabled=true\nserver.ssl.key-store-password=x",
		"listeners.https.ssl.keystore.location=k.jks", "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SSL:SSL",
		"producer.security.protocol=PLAINTEXT\nproducer.sasl.mechanism=GSSAPI", "ssl.protocol=SSL", "sasl.jaas.config=",
		"KAFKA_SSL_ENABLED=false", "[default]\nclient.id=a",
	} {
		assert.Equal(t, "PLAINTEXT", read(t, "bootstrap.servers=a:1\n"+text).Protocol(), text)
	}
}

func TestPrefixedProtocolBesideAPlaintextOneIsWarnedOf(t *testing.T) {
	cfg := read(t, "security.protocol=PLAINTEXT\nproducer.security.protocol=SSL")
	require.Len(t, cfg.Warnings, 1)
	assert.Contains(t, cfg.Warnings[0], "--prefix producer. ")
}

func TestOtherKindsOfFileAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"/* login */\n// now\nKafkaClient\n{\n" + plainModule + `password="` + secret + "\";\n};": "a JAAS file",
		"\ufeff {\r\n\"sasl.password\": \"" + secret + "\"}":                                      "JSON",
		`[{"a": 1}]`:                                       "JSON",
		`<?xml version="1.0"?>`:                            "XML",
		"-----BEGIN CERTIFICATE-----\nAA":                  "PEM",
		"a:\n  b: {password: x," + secret + "}":            "line 2",
		"a:\n  b: *" + secret:                              "looks like YAML",
		"a:\n  client-id: c\n---\na:\n  sasl.mechanism: d": "line 5: a.sasl.mechanism: an earlier YAML document",
		"A_B=c\nA_PASSWORD='" + secret + "\n":              "line 2: A_PASSWORD: a quote is not closed",
	} {
		assert.Contains(t, refusal(t, text), want)
	}
}

func TestKeyOfBothDialectsLeavesALibrdkafkaSecretUnchanged(t *testing.T) {
	assert.Equal(t, `u ab\cdé`,
		sent(t, read(t, usePlain+"sasl.oauthbearer.sub.claim.name=id\nsasl.username=u\nsasl.password=ab\\cdé")))
}
