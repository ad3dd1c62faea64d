package config

import (
	"cmp"
	"crypto/tls"
	"strings"

	"github.com/klink/klink"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/limited"
	"github.com/klink/klink/internal/properties"
)

const (
	clientAuthKey   = "ssl.client.auth"
	reauthKey       = "connections.max.reauth.ms"
	failureDelayKey = "connection.failed.authentication.delay.ms"
)

// LoadServer reads the settings of one listener: security.protocol, and a Kafka broker's own keys without a listener
// prefix. It knows PLAIN and SCRAM, whose users are the user_NAME options of the login module. [WithServerMechanism]
// adds other mechanisms. A security key that would have no effect is an error.
//
// Each login reads the users again, and each handshake the stores. While a file cannot be used, its last good content
// stays in use. The Reloads function of the result tells of that, and so does [WithReloadFailure].
//
// It refuses [WithPrefix], and does not use [WithJAASFile]. The CAs of [WithDefaultTrustStore] never verify a client.
func LoadServer(path string, options ...Option) (klink.ServerConfig, error) {
	chosen := collect(options)
	chosen.server, chosen.jaasFile, chosen.dialect = true, "", cmp.Or(chosen.dialect, Java)
	if err := chosen.dialect.check(); err != nil {
		return klink.ServerConfig{}, err
	}
	if chosen.scope.prefix != "" {
		return klink.ServerConfig{}, place{}.errorf("LoadServer takes no prefix, which could leave a key unread")
	}
	data, err := limited.ReadFile(path, properties.MaxSize)
	if err != nil {
		return klink.ServerConfig{}, place{}.errorf("%w", err)
	}
	dialect, given, err := parse(path, data, chosen)
	if err != nil {
		return klink.ServerConfig{}, err
	}
	return newSource(path, data, dialect, given, chosen).firstLoader().loadServer()
}

func (l *loader) loadServer() (klink.ServerConfig, error) {
	l.refuseListenerKeys()
	if l.get(protocolKey) == "" {
		// Unlike a client, a listener has no default: an empty file must not open it to everyone.
		l.fail(place{file: l.source.name, key: protocolKey}.errorf(
			"is not set: set it to SSL, SASL_SSL, SASL_PLAINTEXT or PLAINTEXT"))
	}
	protocol := l.oneOf(protocolKey, "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
	var config klink.ServerConfig
	config.IdleTimeout = l.idleTimeout()
	if strings.HasSuffix(protocol, "SSL") {
		config.TLS = l.serverTLS()
		config.Stores = l.serverStores(config.TLS.ClientAuth)
	}
	var logins []serverLogin
	if strings.HasPrefix(protocol, "SASL") {
		logins = l.serverLogins()
		l.setServerSASL(&config, logins)
	}
	if protocol == "SSL" && config.TLS.ClientAuth == tls.VerifyClientCertIfGiven {
		l.warnf(clientAuthKey, "is requested, so a client without a certificate connects as anonymous")
	}
	l.refuse(serverPlugIns)
	l.refuseUnread(protocol)
	if l.err != nil {
		return klink.ServerConfig{}, l.err
	}
	config.Warnings = l.warnings
	config.Reloads = l.serverReloads(config.Stores, logins)
	return config, nil
}

func (l *loader) setServerSASL(config *klink.ServerConfig, logins []serverLogin) {
	for _, login := range logins {
		config.SASL = append(config.SASL, login)
	}
	config.AllowCleartext = config.TLS == nil
	config.SessionLifetime, _ = l.milliseconds(reauthKey, 0)
	if delay, set := l.milliseconds(failureDelayKey, 0); set {
		config.FailureDelay = cmp.Or(delay, never) // Zero would mean the default.
	}
}

func (l *loader) serverTLS() *tls.Config {
	l.refuse(tlsPlugIns)
	config := &tls.Config{}
	l.setVersions(config)
	l.setSuites(config)
	// setSuites adds this check for a partial list of TLS 1.3 suites. On a server it would fail links at random.
	if config.VerifyConnection != nil {
		l.failf(suitesKey, "a Go server cannot choose among the TLS 1.3 suites: list all of TLS_AES_128_GCM_SHA256, "+
			"TLS_AES_256_GCM_SHA384 and TLS_CHACHA20_POLY1305_SHA256, or none of them for TLS 1.2 alone")
	}
	switch l.oneOf(clientAuthKey, "none", "required", "requested") {
	case "required":
		config.ClientAuth = tls.RequireAndVerifyClientCert
	case "requested":
		config.ClientAuth = tls.VerifyClientCertIfGiven
	}
	return config
}

func (l *loader) serverStores(clientAuth tls.ClientAuthType) *certs.Stores {
	identity := follow(l, (*loader).identity)
	if !isSet(identity.part.KeyStore) {
		l.failf(keyStoreKey, "is not set, and a listener with TLS needs a key and its certificate")
	}
	trust := &follower[certs.Config]{}
	if clientAuth != tls.NoClientCert {
		trust = follow(l, (*loader).clientTrust)
	} else if key := l.pick(trustKeys...); l.get(key) != "" {
		l.get(trustPassword) // The warning covers it too.
		l.warnf(key, "is unused, and no client is asked for a certificate: to ask, set %s=required", clientAuthKey)
	}
	if l.err != nil {
		return nil
	}
	stores, err := openStores(trust, identity)
	if err != nil {
		l.failStore(err)
		return nil
	}
	material, _ := stores.Current() // It has just been loaded.
	for _, warning := range material.Warnings {
		l.warnAt(place{key: "stores"}, "%s", warning)
	}
	return stores
}

// clientTrust returns the CAs that verify clients. The system's would let in every customer of a public CA.
func (l *loader) clientTrust() certs.Config {
	if l.written(l.pick(trustKeys...)) != "" {
		if trust := l.trust(); isSet(trust.TrustStore) && l.get(l.pick(trustKeys...)) != "" {
			return trust
		}
	}
	l.failf(clientAuthKey, "asks for client certificates, and no CA is named for them: set %s", trustStoreKey)
	return certs.Config{}
}
