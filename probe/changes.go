package probe

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	"github.com/klink/klink"
	"github.com/klink/klink/linkerr"
)

// changes lists the settings that would mend a failed link. It never proposes to turn a check off.
func changes(config klink.Config, link Link) []Change {
	listener, cause := link.Listener, link.Failure.Cause
	if listener == nil {
		return nil
	}
	var settings []Change
	add := func(key, value string) { settings = append(settings, Change{key, value}) }

	if spoken := listener.protocols(); !slices.Contains(spoken, config.Protocol()) {
		add("security.protocol", oneOf(spoken))
	} else if cause == linkerr.PeerRequiresSASL && listener.TLS != nil {
		// No scout gets past a demand for a client certificate, but our own link did, so TLS stays.
		add("security.protocol", "SASL_SSL")
	}
	if showedChain(listener.TLS) {
		chain := listener.TLS.PeerCertificates
		if cause == linkerr.UnknownCA || config.TLS == nil && hasPrivateCA(chain) {
			add("ssl.truststore.location", fmt.Sprintf("<a store with the CA %q>", chain[len(chain)-1].Issuer))
		}
		// Versions before 1.2 are no fix, and Kafka has dropped them.
		if version := listener.TLS.Version; cause == linkerr.TLSNoOverlap && version >= tls.VersionTLS12 {
			if allows(config.TLS, version) {
				add("ssl.cipher.suites", tls.CipherSuiteName(listener.TLS.CipherSuite))
			} else {
				add("ssl.enabled.protocols", strings.Replace(tls.VersionName(version), " ", "v", 1))
			}
		}
	}
	if cause == linkerr.ClientCertRequired || cause == linkerr.ClientCertRefused || listener.ClientCertRequired && lacksIdentity(config) {
		add("ssl.keystore.location", "<a store with a key and a certificate that the listener trusts>")
	}
	if offered := listener.Mechanisms; len(offered) > 0 {
		if config.SASL == nil || !slices.Contains(offered, config.SASL.Name()) {
			add("sasl.mechanism", oneOf(offered))
		}
		if config.SASL == nil || cause == linkerr.BadCredentials {
			add("sasl.jaas.config", "<a login that the listener accepts>")
		}
	}
	return settings
}

func lacksIdentity(config klink.Config) bool {
	if config.TLS == nil {
		return true
	}
	if config.Stores != nil {
		// Stores may hold trust alone. After a failed reload they still give what the link used.
		if material, _ := config.Stores.Current(); len(material.Identities) > 0 {
			return false
		}
	}
	return len(config.TLS.Certificates) == 0 && config.TLS.GetClientCertificate == nil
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
