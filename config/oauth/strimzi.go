package oauth

import (
	"regexp"
	"slices"
	"strings"

	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/config"
)

const strimziHandler = "io.strimzi.kafka.oauth.client.JaasClientOauthLoginCallbackHandler"

// strimziCredentials are the options that choose a grant, in Strimzi's order. The first one that is set wins.
var strimziCredentials = []string{
	"access.token.location", "access.token", "refresh.token.location", "refresh.token", "password.grant.username",
	"client.secret", "client.assertion.location", "client.assertion",
}

// jdkRandom matches the empty name, and the JDK's own random number generators. These are safe to ignore, because none
// is stronger than the system's generator, which klink uses.
var jdkRandom = regexp.MustCompile(`(?i)^(|SHA1PRNG|DRBG|NativePRNG((Non)?Blocking)?|Windows-PRNG)$`)

func wantsStrimzi(s config.Settings) bool {
	return strings.EqualFold(s.Get(handlerKey), strimziHandler)
}

func fromStrimzi(s config.Settings) (choice, error) {
	o := newStrimziOptions(s)
	o.refuseUnknown()
	if o.boolean("enable.metrics", false) {
		o.fail("enable.metrics", "asks for JMX metrics, which klink does not have")
	}
	o.warnUnused("a login repeats a failed request for 9 s, with growing pauses",
		"http.retries", "http.retry.pause.millis")
	chosen := choice{
		source:     strimziSource(o),
		key:        jaasKey,
		extensions: o.extensions(),
		// klink replaces a token after three quarters of its life.
		refreshAfter: o.seconds("max.token.expiry.seconds", 0) * 3 / 4,
	}
	return chosen, o.err
}

func strimziSource(o *strimziOptions) oauthbearer.Source {
	first := slices.IndexFunc(strimziCredentials, func(name string) bool { return o.get(name) != "" })
	if first < 0 {
		o.failMissing("client.secret", "and nor is an access token, a refresh token, a user or a client assertion")
		return oauthbearer.Source{}
	}
	name := strimziCredentials[first]
	value := o.get(name)
	// client.secret also authenticates the client in the grants listed before it. An access token has no grant.
	for _, later := range strimziCredentials[first+1:] {
		if later != "client.secret" || strings.HasPrefix(name, "access.token") {
			o.warnUnused(strimziPrefix+name+" is set too, and wins", later)
		}
	}

	credential := oauthbearer.StaticCredential(value)
	kind, isFile := strings.CutSuffix(name, ".location")
	if isFile {
		o.keep(o.settings.CheckLocalSecret(jaasKey, "the file in "+strimziPrefix+name))
		credential = oauthbearer.FileCredential(value)
	}
	var source oauthbearer.Source
	switch {
	case kind == "access.token" && isFile:
		source = oauthbearer.File(value)
	case kind == "access.token":
		source = oauthbearer.Static(value)
	default:
		// The URL is the only argument of a grant that has not been checked yet, so an error below points at it.
		source, name = strimziGrant(o, kind, credential), "token.endpoint.uri"
	}
	if err := checkSource(source); err != nil {
		o.fail(name, "cannot be used: "+err.Error())
	}
	return source
}

func strimziGrant(o *strimziOptions, kind string, credential oauthbearer.Credential) oauthbearer.Source {
	endpoint, clientID, secret := strimziEndpoint(o), o.get("client.id"), o.get("client.secret")
	if clientID == "" {
		o.failMissing("client.id", "and the token endpoint needs it")
	}
	switch kind {
	case "refresh.token":
		return oauthbearer.RefreshToken(endpoint, clientID, secret, credential)
	case "password.grant.username":
		password := o.get("password.grant.password")
		if password == "" {
			o.failMissing("password.grant.password", "and the user needs it")
		}
		return oauthbearer.Password(endpoint, clientID, secret, o.get(kind), password)
	}
	endpoint.Parameters["grant_type"] = o.get("client.credentials.grant.type")
	if kind == "client.secret" {
		return oauthbearer.ClientCredentials(endpoint, clientID, secret)
	}
	endpoint.Parameters["client_assertion_type"] = o.get("client.assertion.type")
	return oauthbearer.ClientAssertion(endpoint, clientID, credential)
}

func strimziEndpoint(o *strimziOptions) oauthbearer.Endpoint {
	address := o.trimmed("token.endpoint.uri")
	if address == "" {
		o.failMissing("token.endpoint.uri", "and nor is an access token")
	}
	o.keep(checkLocalEndpoint(o.settings, jaasKey, address))
	return oauthbearer.Endpoint{
		URL:        address,
		Scope:      o.get("scope"),
		Parameters: map[string]string{"audience": o.get("audience")},
		Timeout:    o.seconds("connect.timeout.seconds", halfTimeout) + o.seconds("read.timeout.seconds", halfTimeout),
		Transport:  strimziTransport(o),
	}
}

func strimziTransport(o *strimziOptions) transport {
	storeType := o.trimmed("ssl.truststore.type")
	if !containsFold([]string{"", "JKS", "JCEKS", "PKCS12", "PEM"}, storeType) {
		o.fail("ssl.truststore.type", "must be JKS, JCEKS, PKCS12 or PEM")
	}
	if name := "ssl.secure.random.implementation"; !jdkRandom.MatchString(o.trimmed(name)) {
		o.fail(name, "names Java code, which klink cannot run")
	}
	name := "ssl.truststore.location"
	trust := certs.Source{Path: o.get(name), Password: o.get("ssl.truststore.password")}
	inline := o.get("ssl.truststore.certificates")
	if inline != "" && (trust.Path == "" || strings.EqualFold(storeType, "PEM")) {
		name, trust = "ssl.truststore.certificates", certs.Source{Content: []byte(inline)}
	}
	opened, err := openTransport(certs.Config{TrustStore: orDefaultTrust(o.settings, trust)})
	if err != nil {
		o.fail(name, "cannot be used: "+err.Error())
	}
	opened.omitAccept = !o.boolean("include.accept.header", true)

	const nameCheck = "ssl.endpoint.identification.algorithm"
	// To Strimzi, any value but the empty one means HTTPS.
	if algorithm, set := o.lookup(nameCheck); set && algorithm == "" {
		opened.anyName = true
		o.warn(nameCheck, "is empty, so any certificate from a trusted CA can pose as the token endpoint")
	}
	return opened
}
