package config

import (
	"crypto/tls"
	"slices"
	"strings"

	"github.com/klink/klink"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/config/internal/suites"
	"github.com/klink/klink/linkerr"
)

const suitesKey = "ssl.cipher.suites"

var obsoleteVersions = []string{"TLSv1.1", "TLSv1", "SSLv3", "SSLv2", "SSLv2Hello"}

// curves has OpenSSL's names, in lower case.
var curves = map[string]tls.CurveID{
	"x25519": tls.X25519, "x25519mlkem768": tls.X25519MLKEM768,
	"secp256r1mlkem768": tls.SecP256r1MLKEM768, "secp384r1mlkem1024": tls.SecP384r1MLKEM1024,
	"p-256": tls.CurveP256, "prime256v1": tls.CurveP256, "secp256r1": tls.CurveP256,
	"p-384": tls.CurveP384, "secp384r1": tls.CurveP384,
	"p-521": tls.CurveP521, "secp521r1": tls.CurveP521,
}

func (l *loader) setTLS(config *klink.Config) {
	l.refuse(unsupportedTLS)
	config.TLS = &tls.Config{CurvePreferences: l.curves()}
	l.setVersions(config.TLS)
	l.setSuites(config.TLS)
	config.NameCheck = l.nameCheck()
	const verifyKey = "enable.ssl.certificate.verification"
	if !l.boolean(verifyKey, true) {
		config.TLS.InsecureSkipVerify = true
		l.warnf(verifyKey, "the broker's certificate is not checked, so anyone on the path can pose as the broker")
	}
	l.setStores(config)
}

func (l *loader) nameCheck() certs.NameCheck {
	const key = "ssl.endpoint.identification.algorithm"
	if value, set := l.lookup(key); set && (value == "" || l.oneOf(key, "https", "none") == "none") {
		l.warnf(key, "the broker's name is not checked, "+
			"so whoever has a certificate from a trusted CA can pose as the broker")
		return certs.AnyName
	}
	// Both Java and OpenSSL fall back to the common name.
	return certs.CommonNameToo
}

func (l *loader) setVersions(config *tls.Config) {
	const enabledKey = "ssl.enabled.protocols"
	config.MinVersion, config.MaxVersion = tls.VersionTLS12, tls.VersionTLS13
	if names := list(l.get(enabledKey)); len(names) > 0 {
		has12, has13 := indexFold(names, "TLSv1.2") >= 0, indexFold(names, "TLSv1.3") >= 0
		known := append([]string{"TLSv1.2", "TLSv1.3"}, obsoleteVersions...)
		isUnknown := func(name string) bool { return indexFold(known, name) < 0 }
		switch {
		case !has12 && !has13, slices.ContainsFunc(names, isUnknown):
			l.failf(enabledKey, "must list TLSv1.2, TLSv1.3 or both, with commas between")
		case !has12:
			config.MinVersion = tls.VersionTLS13
		case !has13:
			config.MaxVersion = tls.VersionTLS12
		}
		if slices.ContainsFunc(names, func(name string) bool { return indexFold(obsoleteVersions, name) >= 0 }) {
			l.warnf(enabledKey, "versions below TLSv1.2 are left out")
		}
	}
	// ssl.protocol=TLSv1.2 sets the highest version. It has no effect if ssl.enabled.protocols lists only TLSv1.3.
	if l.oneOf("ssl.protocol", "TLSv1.3", "TLSv1.2", "TLS", "SSL", "Default") == "TLSv1.2" {
		config.MaxVersion = config.MinVersion
	}
}

func (l *loader) setSuites(config *tls.Config) {
	text := l.get(suitesKey)
	if text == "" {
		return
	}
	allowed, err := suites.Parse(text)
	if err != nil {
		l.failf(suitesKey, "%w", err)
		return
	}
	if len(allowed.Missing) > 0 {
		l.warnf(suitesKey, "left out, as unsafe or not in Go's TLS: %s", strings.Join(allowed.Missing, ", "))
	}
	config.CipherSuites = allowed.TLS12
	if len(allowed.TLS12) == 0 {
		config.MinVersion = tls.VersionTLS13
	}
	if len(allowed.TLS13) == 0 {
		config.MaxVersion = tls.VersionTLS12
	}
	if config.MinVersion > config.MaxVersion {
		l.failf(suitesKey, "has no suite that klink can use with the TLS versions that are enabled")
	}
	if config.MaxVersion == tls.VersionTLS13 && len(allowed.TLS13) < len(suites.AllTLS13) {
		config.VerifyConnection = onlyTLS13Suites(allowed.TLS13)
		l.warnf(suitesKey, "Go offers every TLS 1.3 suite, so a link fails if the broker picks one that is not listed")
	}
}

// onlyTLS13Suites returns a check that fails the handshake if the broker picks a TLS 1.3 suite that is not allowed.
// crypto/tls has no setting for these suites. The check runs before any credential is sent.
func onlyTLS13Suites(allowed []uint16) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		if state.Version < tls.VersionTLS13 || slices.Contains(allowed, state.CipherSuite) {
			return nil
		}
		failure := linkerr.Errorf(linkerr.TLSNoOverlap, "the broker picked %s, which %s does not list",
			tls.CipherSuiteName(state.CipherSuite), suitesKey)
		failure.Hint = "add it to " + suitesKey + ", or have the broker prefer a listed suite"
		return failure
	}
}

func (l *loader) curves() []tls.CurveID {
	const key = "ssl.curves.list"
	var ids []tls.CurveID
	for i, name := range list(strings.ReplaceAll(l.get(key), ":", ",")) {
		id, known := curves[strings.ToLower(name)]
		if !known {
			l.failf(key, "item %d is not a curve that Go's TLS has, such as X25519, P-256, P-384 or P-521", i+1)
			return nil
		}
		ids = append(ids, id)
	}
	return ids
}
