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

// Handshake holds the TLS settings of one link, and records the facts that are needed to explain a failure.
type Handshake struct {
	config   *tls.Config
	server   bool
	request  *certificateRequest   // nil unless the server asked this client for a certificate
	chains   [][]*x509.Certificate // nil unless verifyManually has verified the server's chain
	clock    func() time.Time      // a server's tls.Config.Time, which may be nil
	warnings []string
	tracker  *rotation.Tracker // nil unless this is a client whose stores can change
	addr     string

	// Only a client uses the remaining fields.
	names    certs.NameCheck
	trusted  []*x509.Certificate // nil unless trust comes from a store
	ownChain [][]byte            // nil unless this client sent a certificate
}

func (h *Handshake) warn(warning string) { h.warnings = append(h.warnings, text.Printable(warning)) }

// now returns the time at which a client checks certificates.
func (h *Handshake) now() time.Time {
	if h.config.Time != nil {
		return h.config.Time()
	}
	return time.Now()
}

// Warnings returns the problems that did not stop the handshake.
func (h *Handshake) Warnings() []string { return h.warnings }

// CallbackRunner runs a call that may block, such as a user's callback or a read of the stores' files. Package ssl uses
// it to release the handshake's CPU slot during the call.
type CallbackRunner func(call func())

// Conn returns the TLS connection over raw, with its handshake still to run.
func (h *Handshake) Conn(raw net.Conn) *tls.Conn {
	if h.server {
		return tls.Server(raw, h.config)
	}
	return tls.Client(raw, h.config)
}

// State returns the state of conn after its handshake has ended. If failure is a refusal of the peer's chain, the state
// includes that chain.
func (h *Handshake) State(conn *tls.Conn, failure error) *tls.ConnectionState {
	state := conn.ConnectionState()
	if h.chains != nil {
		state.VerifiedChains = h.chains
	}
	// A callback's error may be about another connection, such as one to a key service.
	_, fromCallback := errors.AsType[callbackError](failure)
	if refused, ok := errors.AsType[*tls.CertificateVerificationError](failure); ok && !fromCallback {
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

// forLink returns a copy of base for one link. The copy's callbacks are called through run.
func forLink(base *tls.Config, run CallbackRunner) *tls.Config {
	config := base.Clone()
	config.Renegotiation = tls.RenegotiateNever
	// Small first records help a browser render early, but a Kafka frame is useless until it is complete.
	config.DynamicRecordSizingDisabled = true

	config.GetCertificate = wrapGetter(run, base.GetCertificate)
	config.GetClientCertificate = wrapGetter(run, base.GetClientCertificate)
	if choose := wrapGetter(run, base.GetConfigForClient); choose != nil {
		config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			chosen, err := choose(hello)
			if chosen == nil || err != nil {
				return nil, err
			}
			chosen = forLink(chosen, run)
			chosen.SessionTicketsDisabled = true
			return chosen, nil
		}
	}
	config.GetEncryptedClientHelloKeys = wrapGetter(run, base.GetEncryptedClientHelloKeys)
	config.WrapSession = wrapGetter2(run, base.WrapSession)
	config.UnwrapSession = wrapGetter2(run, base.UnwrapSession)
	config.VerifyConnection = wrapVerifier(run, base.VerifyConnection)
	config.EncryptedClientHelloRejectionVerify = wrapVerifier(run, base.EncryptedClientHelloRejectionVerify)
	if verify := base.VerifyPeerCertificate; verify != nil {
		config.VerifyPeerCertificate = func(raw [][]byte, chains [][]*x509.Certificate) error {
			return runCallback(run, linkerr.CertInvalid, func() error { return verify(raw, chains) })
		}
	}
	return config
}

// wrapGetter wraps a user's callback that returns a value, such as a certificate. It returns nil if fetch is nil.
func wrapGetter[In, Out any](run CallbackRunner, fetch func(In) (Out, error)) func(In) (Out, error) {
	if fetch == nil {
		return nil
	}
	return func(in In) (out Out, err error) {
		err = runCallback(run, linkerr.CredentialsUnavailable, func() (err error) {
			out, err = fetch(in)
			return err
		})
		return out, err
	}
}

// wrapGetter2 is wrapGetter for a callback with two arguments.
func wrapGetter2[A, B, Out any](run CallbackRunner, fetch func(A, B) (Out, error)) func(A, B) (Out, error) {
	if fetch == nil {
		return nil
	}
	return func(a A, b B) (Out, error) {
		return wrapGetter(run, func(a A) (Out, error) { return fetch(a, b) })(a)
	}
}

// wrapVerifier wraps a user's callback that verifies the peer. It returns nil if verify is nil.
func wrapVerifier(run CallbackRunner, verify func(tls.ConnectionState) error) func(tls.ConnectionState) error {
	if verify == nil {
		return nil
	}
	return func(state tls.ConnectionState) error {
		return runCallback(run, linkerr.CertInvalid, func() error { return verify(state) })
	}
}

// callbackError marks an error that a user's callback returned, so that it is not mistaken for the peer's error.
type callbackError struct {
	error
	cause linkerr.Cause
}

func (e callbackError) Unwrap() error { return e.error }

// runCallback calls a user's callback through run. It returns an error or a panic as a callbackError with cause.
func runCallback(run CallbackRunner, cause linkerr.Cause, callback func() error) (err error) {
	run(func() {
		defer offload.Recover("a TLS callback", &err)
		err = callback()
	})
	if err != nil {
		return callbackError{err, cause}
	}
	return nil
}
