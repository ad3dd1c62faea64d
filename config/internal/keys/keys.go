// Package keys knows the names of Java's and librdkafka's settings.
package keys

import (
	"slices"
	"strings"
)

// The keys that secure a client's link, grouped by the clients that have them.
var (
	commonSecurity = slices.Concat(
		strings.Fields("security.protocol sasl.mechanism"),
		under("ssl.", `cipher.suites endpoint.identification.algorithm key.password keystore.location
			keystore.password`),
		under("sasl.kerberos.", "service.name kinit.cmd min.time.before.relogin"),
		under("sasl.oauthbearer.", `token.endpoint.url access.token scope sub.claim.name
			client.credentials.client.id client.credentials.client.secret`),
		under("sasl.oauthbearer.assertion.", `algorithm file private.key.file private.key.passphrase
			claim.aud claim.exp.seconds claim.iss claim.jti.include claim.nbf.seconds claim.sub`),
	)
	javaSecurity = slices.Concat(
		strings.Fields("sasl.jaas.config sasl.client.callback.handler.class security.providers"),
		under("ssl.", `protocol enabled.protocols provider engine.factory.class secure.random.implementation
			keymanager.algorithm trustmanager.algorithm keystore.type keystore.key keystore.certificate.chain
			truststore.type truststore.location truststore.password truststore.certificates`),
		under("sasl.kerberos.ticket.renew.", "window.factor jitter"),
		under("sasl.login.", `class callback.handler.class connect.timeout.ms read.timeout.ms retry.backoff.ms
			retry.backoff.max.ms refresh.window.factor refresh.window.jitter refresh.min.period.seconds
			refresh.buffer.seconds`),
		under("sasl.oauthbearer.", `header.urlencode jwt.retriever.class jwt.validator.class assertion.template.file
			scope.claim.name`),
	)
	librdkafkaSecurity = slices.Concat(
		under("sasl.", "mechanisms username password kerberos.principal kerberos.keytab"),
		under("enable.", "ssl.certificate.verification sasl.oauthbearer.unsecure.jwt"),
		under("ssl.", `ca.location ca.pem ca.certificate.stores certificate.location certificate.pem key.location
			key.pem crl.location curves.list sigalgs.list providers engine.location engine.id`),
		under("sasl.oauthbearer.", `method config client.id client.secret extensions grant.type
			assertion.jwt.template.file assertion.private.key.pem metadata.authentication.type`),
		under("https.ca.", "location pem"),
	)
	security = slices.Concat(commonSecurity, javaSecurity, librdkafkaSecurity)
)

// The other keys that klink reads, or that identify a dialect.
var (
	commonOther = strings.Fields("bootstrap.servers")
	javaOther   = strings.Fields("config.providers send.buffer.bytes receive.buffer.bytes")

	librdkafkaOther = slices.Concat(
		strings.Fields("metadata.broker.list receive.message.max.bytes broker.address.family plugin.library.paths"),
		under("socket.", "keepalive.enable nagle.disable"),
	)
)

// brokerOnly are a broker's keys that look like a client's security keys. They appear in files that a broker shares
// with its tools, and are not misspellings.
var brokerOnly = slices.Concat(
	strings.Fields("security.inter.broker.protocol"),
	under("ssl.", "client.auth principal.mapping.rules allow.dn.changes allow.san.changes"),
	under("sasl.", `enabled.mechanisms mechanism.inter.broker.protocol mechanism.controller.protocol
		server.callback.handler.class server.max.receive.size kerberos.principal.to.local.rules`),
	under("sasl.oauthbearer.", `clock.skew.seconds expected.audience expected.issuer
		allow.unverified.audience allow.unverified.issuer jwks.endpoint.url
		jwks.endpoint.refresh.ms jwks.endpoint.retry.backoff.ms jwks.endpoint.retry.backoff.max.ms`),
)

func under(prefix, names string) []string {
	keys := strings.Fields(names)
	for i, name := range keys {
		keys[i] = prefix + name
	}
	return keys
}

// Security reports whether key is one of those that secure a client's link.
func Security(key string) bool { return slices.Contains(security, key) }

// OnlyJava reports whether key exists only in Java, and so identifies that dialect.
func OnlyJava(key string) bool {
	return slices.Contains(javaSecurity, key) || slices.Contains(javaOther, key)
}

// OnlyLibrdkafka reports whether key exists only in librdkafka, and so identifies that dialect.
func OnlyLibrdkafka(key string) bool {
	return slices.Contains(librdkafkaSecurity, key) || slices.Contains(librdkafkaOther, key)
}
