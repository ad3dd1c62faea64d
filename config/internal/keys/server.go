package keys

import (
	"regexp"
	"slices"
	"strings"
)

// serverKeys are the security keys that a listener reads.
var serverKeys = slices.Concat(
	strings.Fields(`security.protocol sasl.enabled.mechanisms sasl.jaas.config connections.max.reauth.ms
		connection.failed.authentication.delay.ms`),
	under("ssl.", `client.auth protocol enabled.protocols cipher.suites key.password
		keystore.type keystore.location keystore.password keystore.key keystore.certificate.chain
		truststore.type truststore.location truststore.password truststore.certificates`),
	under("sasl.oauthbearer.", `jwks.endpoint.url jwks.endpoint.refresh.ms expected.audience expected.issuer
		clock.skew.seconds sub.claim.name scope.claim.name`),
)

// securityWord matches the keys with which a broker decides who may connect, or what a client may do.
var securityWord = regexp.MustCompile(`(?i)(^|[^a-z])(ssl|tls|sasl|jaas)|secur|auth|principal|(key|trust).?store|` +
	`^listener.name|^super.users|^allow.everyone|^delegation.token|^user_`)

// ServerSecurity reports whether key, in a listener's settings, may be meant to secure it. The key may be misspelt.
func ServerSecurity(key string) bool {
	return !strings.HasPrefix(key, "config.providers") && (securityWord.MatchString(key) || SuggestOnServer(key) != "")
}

// SuggestOnServer returns the listener's key that equals key, or is within maxTypos edits of it. Otherwise it returns
// "".
func SuggestOnServer(key string) string {
	if key = separators.Replace(strings.ToLower(key)); len(key) > maxLength {
		return ""
	}
	return nearestOf(serverKeys, key, maxTypos)
}
