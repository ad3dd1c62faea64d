package probe

import (
	"crypto/tls"
	"regexp"
	"slices"
	"strings"

	"github.com/klink/klink/config"
)

// passwordLogin is the kind of login that PLAIN and SCRAM share.
const passwordLogin = "password"

// dottedName matches a whole key, so that one key is never taken for a part of a longer one.
var dottedName = regexp.MustCompile(`[\w-]+(\.[\w-]+)+`)

// librdkafkaKeys has librdkafka's name for each of Java's keys that it names differently.
var librdkafkaKeys = map[string]string{
	"ssl.truststore.location":        "ssl.ca.location",
	"ssl.truststore.certificates":    "ssl.ca.pem",
	"ssl.keystore.key":               "ssl.key.pem",
	"ssl.keystore.certificate.chain": "ssl.certificate.pem",
	// librdkafka has both names. This one wins in a file that has both.
	"sasl.mechanism": "sasl.mechanisms",

	"sasl.oauthbearer.client.credentials.client.id":     "sasl.oauthbearer.client.id",
	"sasl.oauthbearer.client.credentials.client.secret": "sasl.oauthbearer.client.secret",
	"sasl.oauthbearer.assertion.template.file":          "sasl.oauthbearer.assertion.jwt.template.file",

	"send.buffer.bytes":    "socket.send.buffer.bytes",
	"receive.buffer.bytes": "socket.receive.buffer.bytes",
}

// librdkafkaLogins has the settings that librdkafka uses in place of sasl.jaas.config, by the kind of login.
var librdkafkaLogins = map[string][]Change{
	passwordLogin: {
		{"sasl.username", "<a user that the listener accepts>"}, {"sasl.password", "<that user's password>"},
	},
	"GSSAPI": {
		{"sasl.kerberos.principal", "<a principal that the listener accepts>"},
		{"sasl.kerberos.keytab", "<that principal's keytab>"},
	},
	"OAUTHBEARER": {
		{"sasl.oauthbearer.method", "oidc"},
		{"sasl.oauthbearer.token.endpoint.url", "<the URL of an issuer that the listener trusts>"},
		{"sasl.oauthbearer.client.id", "<a client of that issuer>"},
		{"sasl.oauthbearer.client.secret", "<that client's secret>"},
	},
}

// toOpenSSL turns the standard name of a TLS 1.2 suite into OpenSSL's.
var toOpenSSL = strings.NewReplacer(
	"TLS_", "", "_WITH_AES_", "-AES", "_WITH_", "-", "_CBC", "", "_POLY1305_SHA256", "-POLY1305", "_", "-",
)

func (r *run) isLibrdkafka() bool { return config.Dialect(r.config.Dialect) == config.Librdkafka }

// inDialect replaces each of Java's keys in advice with the one that the user's settings have for it.
func (r *run) inDialect(advice string) string {
	if !r.isLibrdkafka() {
		return advice
	}
	return dottedName.ReplaceAllStringFunc(advice, func(key string) string {
		if key == "sasl.jaas.config" {
			var mechanisms []string
			if r.config.SASL != nil {
				mechanisms = []string{r.config.SASL.Name()}
			}
			keys := mapped(r.loginChanges(mechanisms), func(change Change) string { return change.Key })
			return strings.Join(keys, ", ")
		}
		if own, differs := librdkafkaKeys[key]; differs {
			return own
		}
		return key
	})
}

// loginChanges returns the settings for a login with one of mechanisms. It prefers a password,
// which is the most common.
func (r *run) loginChanges(mechanisms []string) []Change {
	if !r.isLibrdkafka() {
		return []Change{{"sasl.jaas.config", "<a login that the listener accepts>"}}
	}
	kinds := mapped(mechanisms, loginKind)
	for _, kind := range []string{passwordLogin, "OAUTHBEARER", "GSSAPI"} {
		if slices.Contains(kinds, kind) {
			return librdkafkaLogins[kind]
		}
	}
	return librdkafkaLogins[passwordLogin]
}

// identityChanges returns the settings of a client certificate that truster must trust.
func (r *run) identityChanges(truster string) []Change {
	if !r.isLibrdkafka() {
		return []Change{{"ssl.keystore.location", "<a store with a key and a certificate that " + truster + " trusts>"}}
	}
	return []Change{
		{"ssl.certificate.location", "<a certificate that " + truster + " trusts>"},
		{"ssl.key.location", "<that certificate's key>"},
	}
}

// suiteName returns the name that ssl.cipher.suites takes. OpenSSL names TLS 1.3 suites as the standard does.
func (r *run) suiteName(id uint16) string {
	name := tls.CipherSuiteName(id)
	if r.isLibrdkafka() && strings.Contains(name, "_WITH_") {
		return toOpenSSL.Replace(name)
	}
	return name
}
