package probe

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	"github.com/klink/klink/linkerr"
)

// changes lists the settings that would fix a failed link, for the case that no link works. It never proposes to
// skip the check of a certificate. It does propose a protocol without TLS or SASL, if that is what the listener speaks.
func (r *run) changes(link Link) []Change {
	config, listener, cause := r.config, link.Listener, link.Failure.Cause
	if listener == nil {
		return nil
	}
	var settings []Change
	add := func(key, value string) { settings = append(settings, Change{r.inDialect(key), value}) }

	if spoken := listener.protocols(); !slices.Contains(spoken, config.Protocol()) {
		add("security.protocol", oneOf(spoken))
	} else if cause == linkerr.PeerRequiresSASL && listener.TLS != nil {
		// The anonymous connections cannot get past a required client certificate, so they did not see whether the
		// listener has SASL. The user's link did complete TLS, so keep TLS and add SASL.
		add("security.protocol", "SASL_SSL")
	}
	if showedChain(listener.TLS) {
		chain := listener.TLS.PeerCertificates
		if cause == linkerr.UnknownCA || config.TLS == nil && hasPrivateCA(chain) {
			add("ssl.truststore.location", fmt.Sprintf("<a store with the CA %q>", chain[len(chain)-1].Issuer))
		}
		if cause == linkerr.TLSNoOverlap && isSafe(listener.TLS) {
			if r.needsVersion(listener.TLS) {
				add("ssl.enabled.protocols", strings.Replace(tls.VersionName(listener.TLS.Version), " ", "v", 1))
				add("ssl.cipher.suites", r.alsoSuite(listener.TLS))
			} else {
				add("ssl.cipher.suites", r.suiteName(listener.TLS.CipherSuite))
			}
		}
	}
	if cause == linkerr.ClientCertRequired || cause == linkerr.ClientCertRefused ||
		listener.ClientCertRequired && r.lacksIdentity() {
		settings = append(settings, r.identityChanges("the listener")...)
	}
	if offered := listener.Mechanisms; len(offered) > 0 {
		mechanisms := offered
		if config.SASL != nil && slices.Contains(offered, config.SASL.Name()) {
			mechanisms = []string{config.SASL.Name()}
		} else {
			add("sasl.mechanism", oneOf(offered))
		}
		if cause == linkerr.BadCredentials || !r.hasLoginFor(mechanisms) {
			settings = append(settings, r.loginChanges(mechanisms)...)
		}
	}
	return settings
}

// additions lists the settings that would fix a failed link, for the case that another link works. They only add a CA,
// a TLS version, a cipher suite or a client certificate, because replacing a setting would break the link that works.
func (r *run) additions(link Link) []Change {
	if link.Listener == nil || !showedChain(link.Listener.TLS) || mismatch(r.config, link.Listener) != nil {
		return nil
	}
	var settings []Change
	add := func(key, value string) { settings = append(settings, Change{r.inDialect(key), value}) }

	switch state, cause := link.Listener.TLS, link.Failure.Cause; {
	case cause == linkerr.UnknownCA:
		issuer := state.PeerCertificates[len(state.PeerCertificates)-1].Issuer
		add("ssl.truststore.location",
			fmt.Sprintf("<a store with the CAs that are trusted now, and the CA %q>", issuer))
	case cause != linkerr.TLSNoOverlap || !isSafe(state):
	case r.needsVersion(state):
		add("ssl.enabled.protocols", "TLSv1.2,TLSv1.3")
		add("ssl.cipher.suites", r.alsoSuite(state))
	default:
		add("ssl.cipher.suites", r.alsoSuite(state))
	}
	if link.Listener.ClientCertRequired && r.lacksIdentity() {
		settings = append(settings, r.identityChanges("every listener")...)
	}
	return settings
}

// isSafe is false for the old TLS versions and weak suites that [anonymousTLS] accepts. The probe never advises them.
func isSafe(state *tls.ConnectionState) bool {
	isUsed := func(suite *tls.CipherSuite) bool { return suite.ID == state.CipherSuite }
	return state.Version >= tls.VersionTLS12 && slices.ContainsFunc(tls.CipherSuites(), isUsed)
}

// needsVersion reports whether ssl.enabled.protocols is the setting to change. librdkafka has no such key. In its
// dialect, a version can be disabled only through the list of suites.
func (r *run) needsVersion(state *tls.ConnectionState) bool {
	return !r.isLibrdkafka() && !allows(r.config.TLS, state.Version)
}

// alsoSuite returns the advice to add the listener's suite to ssl.cipher.suites. This matters for versions too, because
// a list with no suite of some TLS version disables that version.
func (r *run) alsoSuite(state *tls.ConnectionState) string {
	return "<only if it is set: its suites, and " + r.suiteName(state.CipherSuite) + ">"
}

// hasLoginFor reports whether the settings hold the kind of credentials that one of mechanisms takes.
func (r *run) hasLoginFor(mechanisms []string) bool {
	return r.config.SASL != nil && slices.ContainsFunc(mechanisms, func(name string) bool {
		return loginKind(name) == loginKind(r.config.SASL.Name())
	})
}

// loginKind is the same for mechanisms that take the same credentials.
func loginKind(mechanism string) string {
	if mechanism == "PLAIN" || strings.HasPrefix(mechanism, "SCRAM-") {
		return passwordLogin
	}
	return mechanism
}

func (r *run) lacksIdentity() bool {
	return r.config.TLS == nil || len(r.identities.held()) == 0 && r.config.TLS.GetClientCertificate == nil
}

// hasPrivateCA reports whether the system's roots are not enough for chain.
func hasPrivateCA(chain []*x509.Certificate) bool {
	options := x509.VerifyOptions{Intermediates: x509.NewCertPool(), CurrentTime: chain[0].NotAfter}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	_, err := chain[0].Verify(options)
	return err != nil
}

func allows(config *tls.Config, version uint16) bool {
	return config != nil && config.MinVersion <= version && (config.MaxVersion == 0 || version <= config.MaxVersion)
}

func oneOf(values []string) string {
	if len(values) == 1 {
		return values[0]
	}
	return "<one of " + strings.Join(values, ", ") + ">"
}
