package config

// unsupported is a setting that may tighten security, and that klink cannot honour.
type unsupported struct {
	key    string
	reason string
	// harmless are the values that ask for what klink does anyway.
	harmless []string
}

const (
	javaClass    = "names Java code, which klink cannot run"
	openSSLPart  = "names a part of OpenSSL, which klink does not use"
	storeFormats = "klink reads only JKS, JCEKS, PKCS12 and PEM stores"

	kafkaSecurity = "org.apache.kafka.common.security."
)

var unsupportedTLS = []unsupported{
	{"ssl.crl.location", "klink does not check revocation lists", nil},
	{"ssl.sigalgs.list", "Go's TLS cannot restrict signature algorithms", nil},
	{"ssl.engine.location", openSSLPart, nil},
	{"ssl.providers", openSSLPart, []string{"default", "legacy", "default,legacy", "legacy,default"}},
	{"ssl.engine.factory.class", javaClass, []string{kafkaSecurity + "ssl.DefaultSslEngineFactory"}},
	{"ssl.provider", javaClass, []string{"SunJSSE"}},
	{"security.providers", javaClass, nil},
	{"ssl.keymanager.algorithm", javaClass, []string{"SunX509", "NewSunX509", "PKIX", "IbmX509"}},
	{"ssl.trustmanager.algorithm", javaClass, []string{
		"PKIX", "SunPKIX", "SunX509", "X509", "X.509", "IbmX509", "IbmPKIX",
	}},
	{"ssl.secure.random.implementation", javaClass, []string{
		"SHA1PRNG", "DRBG", "NativePRNG", "NativePRNGBlocking", "NativePRNGNonBlocking", "Windows-PRNG",
	}},
	{"ssl.keystore.type", storeFormats, []string{"JKS", "JCEKS", "PKCS12", "PEM"}},
	{"ssl.truststore.type", storeFormats, []string{"JKS", "JCEKS", "PKCS12", "PEM"}},
	{"ssl.bundle", "klink does not read Spring's SSL bundles: " +
		"name the trust store and the key store in their own keys", nil},
	{"ssl.ca.certificate.stores", "klink cannot choose among Windows certificate stores", []string{"Root"}},
}

var unsupportedLogin = []unsupported{
	{"sasl.login.class", javaClass, []string{kafkaSecurity + "authenticator.DefaultLogin"}},
	{loginHandlerKey, javaClass, nil},
	{clientHandlerKey, javaClass, []string{
		kafkaSecurity + "authenticator.SaslClientCallbackHandler",
		kafkaSecurity + "oauthbearer.internals.OAuthBearerSaslClientCallbackHandler",
	}},
	{"security.providers", javaClass, nil},
	{"plugin.library.paths", "names a librdkafka plug-in, which klink cannot run", nil},
}

// refuse fails the load if one of the settings has a value that is not harmless. It skips a setting that has already
// been read, because a mechanism's builder has then handled it.
func (l *loader) refuse(settings []unsupported) {
	for _, s := range settings {
		if e := l.entries[s.key]; e == nil || e.used {
			continue
		}
		if value := l.get(s.key); value != "" && indexFold(s.harmless, value) < 0 {
			failure := l.errorf(s.key, "%s", s.reason)
			failure.Hint = "ignoring it could weaken security: remove it if you can do without"
			l.fail(l.explainHandler(failure))
		}
	}
}

// checkLocalSecret returns an error if the settings may not use the secrets of this machine.
func (l *loader) checkLocalSecret(key, what string) error {
	if !l.source.opts.noProviders {
		return nil
	}
	return l.errorf(key, "needs %s, and this program lets settings use no secret of this machine", what)
}
