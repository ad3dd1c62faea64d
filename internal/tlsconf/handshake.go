package tlsconf

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"time"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/offload"
	"github.com/klink/klink/internal/rotation"
	"github.com/klink/klink/internal/text"
	"github.com/klink/klink/linkerr"
)

// Handshake is the settings of one link, and the notes that explain its failure.
type Handshake struct {
	config   *tls.Config
	server   bool
	request  *certificateRequest   // nil unless the server asked this client for a certificate
	chains   [][]*x509.Certificate // nil unless verified by hand
	clock    func() time.Time      // a server's tls.Config.Time, which may be nil
	warnings []string
	tracker  *rotation.Tracker // nil unless this is a client whose stores can change
	addr     string

	// The rest is a client's own.
	names    certs.NameCheck
	trusted  []*x509.Certificate // nil unless trust comes from a store
	ownChain [][]byte            // nil unless this client sent a certificate
}

func (h *Handshake) warn(warning string) { h.warnings = append(h.warnings, text.Printable(warning)) }

// now is a client's time for certificates.
func (h *Handshake) now() time.Time {
	if h.config.Time != nil {
		return h.config.Time()
	}
	return time.Now()
}

// Warnings returns what was amiss and did not stop the handshake.
func (h *Handshake) Warnings() []string { return h.warnings }

// Foreign runs a call into the user's code, which may block.
type Foreign func(call func())

// Conn returns the TLS connection over raw, with its handshake still to run.
func (h *Handshake) Conn(raw net.Conn) *tls.Conn {
	if h.server {
		return tls.Server(raw, h.config)
	}
	return tls.Client(raw, h.config)
}

// State returns what conn's finished handshake showed, with the chain that a failed one refused.
func (h *Handshake) State(conn *tls.Conn, failure error) *tls.ConnectionState {
	state := conn.ConnectionState()
	if h.chains != nil {
		state.VerifiedChains = h.chains
	}
	// A callback's error may be about another connection, such as one to a key service.
	_, foreign := errors.AsType[callbackError](failure)
	if refused, ok := errors.AsType[*tls.CertificateVerificationError](failure); ok && !foreign {
		state.PeerCertificates = refused.UnverifiedCertificates
	}
	return &state
}

func cloned(config *tls.Config) *tls.Config {
	if config == nil {
		return &tls.Config{}
	}
	return config.Clone()
}

// forLink returns a copy of base whose callbacks run through foreign.
func forLink(base *tls.Config, foreign Foreign) *tls.Config {
	config := base.Clone()
	config.Renegotiation = tls.RenegotiateNever
	// Small first records help a browser paint early. A frame is of no use until it is whole.
	config.DynamicRecordSizingDisabled = true

	config.GetCertificate = fetching(foreign, base.GetCertificate)
	config.GetClientCertificate = fetching(foreign, base.GetClientCertificate)
	if choose := fetching(foreign, base.GetConfigForClient); choose != nil {
		config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			chosen, err := choose(hello)
			if chosen == nil || err != nil {
				return nil, err
			}
			chosen = forLink(chosen, foreign)
			chosen.SessionTicketsDisabled = true
			return chosen, nil
		}
	}
	config.GetEncryptedClientHelloKeys = fetching(foreign, base.GetEncryptedClientHelloKeys)
	config.WrapSession, config.UnwrapSession = fetching2(foreign, base.WrapSession), fetching2(foreign, base.UnwrapSession)
	config.VerifyConnection = verifying(foreign, base.VerifyConnection)
	config.EncryptedClientHelloRejectionVerify = verifying(foreign, base.EncryptedClientHelloRejectionVerify)
	if verify := base.VerifyPeerCertificate; verify != nil {
		config.VerifyPeerCertificate = func(raw [][]byte, chains [][]*x509.Certificate) error {
			return guarded(foreign, linkerr.CertInvalid, func() error { return verify(raw, chains) })
		}
	}
	return config
}

func fetching[In, Out any](foreign Foreign, fetch func(In) (Out, error)) func(In) (Out, error) {
	if fetch == nil {
		return nil
	}
	return func(in In) (out Out, err error) {
		err = guarded(foreign, linkerr.CredentialsUnavailable, func() (err error) {
			out, err = fetch(in)
			return err
		})
		return out, err
	}
}

func fetching2[A, B, Out any](foreign Foreign, fetch func(A, B) (Out, error)) func(A, B) (Out, error) {
	if fetch == nil {
		return nil
	}
	return func(a A, b B) (Out, error) {
		return fetching(foreign, func(a A) (Out, error) { return fetch(a, b) })(a)
	}
}

func verifying(foreign Foreign, verify func(tls.ConnectionState) error) func(tls.ConnectionState) error {
	if verify == nil {
		return nil
	}
	return func(state tls.ConnectionState) error {
		return guarded(foreign, linkerr.CertInvalid, func() error { return verify(state) })
	}
}

// callbackError marks an error as the user's own, whatever it looks like.
type callbackError struct {
	error
	cause linkerr.Cause
}

func (e callbackError) Unwrap() error { return e.error }

func guarded(foreign Foreign, cause linkerr.Cause, callback func() error) (err error) {
	foreign(func() {
		defer offload.Recover("a TLS callback", &err)
		err = callback()
	})
	if err != nil {
		return callbackError{err, cause}
	}
	return nil
}
