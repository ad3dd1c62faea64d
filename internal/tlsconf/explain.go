package tlsconf

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/klink/klink/linkerr"
)

// Alerts of RFC 8446, section 6.
const (
	handshakeFailure       tls.AlertError = 40
	badCertificate         tls.AlertError = 42
	unsupportedCertificate tls.AlertError = 43
	certificateRevoked     tls.AlertError = 44
	certificateExpired     tls.AlertError = 45
	certificateUnknown     tls.AlertError = 46
	unknownCA              tls.AlertError = 48
	accessDenied           tls.AlertError = 49
	decryptError           tls.AlertError = 51
	protocolVersion        tls.AlertError = 70
	insufficientSecurity   tls.AlertError = 71
	internalError          tls.AlertError = 80
	userCanceled           tls.AlertError = 90
	unrecognizedName       tls.AlertError = 112
	certificateRequired    tls.AlertError = 116
)

var certificateAlerts = []tls.AlertError{
	badCertificate, unsupportedCertificate, certificateRevoked, certificateExpired, certificateUnknown,
	unknownCA, accessDenied, certificateRequired,
}

// untypedFailures are errors of crypto/tls that can be recognized only by their text. A test checks each text.
var untypedFailures = []struct {
	text  string
	cause linkerr.Cause
}{
	{"no cipher suite supported by both", linkerr.TLSNoOverlap},
	{"no key exchanges supported by both", linkerr.TLSNoOverlap},
	{"client offered only unsupported versions", linkerr.TLSNoOverlap},
	{"server selected unsupported protocol version", linkerr.TLSNoOverlap},
	{"client didn't provide a certificate", linkerr.ClientCertRequired},
	{"failed to parse client certificate", linkerr.ClientCertRefused},
	{"invalid signature by the client certificate", linkerr.ClientCertRefused},
	{"failed to parse certificate from server", linkerr.CertInvalid},
	{"invalid signature by the server certificate", linkerr.CertInvalid},
	{"no supported versions satisfy", linkerr.Config},
	{"no certificates configured", linkerr.Config},
}

// Explain classifies an error that crypto/tls gave in the handshake. For a refused chain it checks signatures,
// so it must not run on the goroutine that polls.
func (h *Handshake) Explain(err error) *linkerr.Error {
	return h.allowRetry(h.classify(err).At("", linkerr.StageTLS))
}

// ExplainClose classifies a connection that ended during the handshake. unanswered means that the peer sent nothing in
// reply to our ClientHello, which suggests that it does not use TLS. If err already has a cause from a layer below,
// that cause is kept.
func ExplainClose(err error, unanswered bool) *linkerr.Error {
	if own, ok := errors.AsType[*linkerr.Error](err); ok {
		return own.At("", linkerr.StageTLS)
	}
	if !unanswered {
		failure := linkerr.Errorf(linkerr.Closed, "the peer closed the link in the handshake: %w", err)
		return failure.At("", linkerr.StageTLS)
	}
	guess := linkerr.Errorf(linkerr.PeerNotTLS, "the peer closed the link without a byte in reply: %w", err)
	guess.Hint = "a guess from a bare close: the listener may not use TLS, " +
		"so check the port, or try security.protocol PLAINTEXT or SASL_PLAINTEXT"
	guess.Retriable = true
	return guess.At("", linkerr.StageTLS)
}

// ExplainRead classifies an error that crypto/tls gave after the handshake. hadData says whether any application data
// has arrived. Until it has, a TLS 1.3 client can still learn that its certificate was refused.
func (h *Handshake) ExplainRead(err error, hadData bool) error {
	switch {
	case errors.Is(err, io.EOF):
		return io.EOF
	case !hadData && h.refusesCertificate(err) && h.request.lateVerdict:
		return h.Explain(err)
	case !hadData && h.refusesByBadRecord(err) && h.request.lateVerdict:
		return h.Explain(err)
	case remoteAlert(err) != nil:
		return linkerr.New(linkerr.Closed, err)
	default:
		// The settings worked for this handshake, so a new link can succeed.
		failure := linkerr.New(linkerr.Protocol, err)
		failure.Retriable = true
		return failure
	}
}

func (h *Handshake) classify(err error) *linkerr.Error {
	if own, ok := errors.AsType[*linkerr.Error](err); ok {
		return own
	}
	if callback, ok := errors.AsType[callbackError](err); ok {
		return h.classifyCallback(callback)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok && h.server {
		return linkerr.New(linkerr.ClientCertRefused, err)
	}
	if refused, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return h.explainChain(refused)
	}
	if header, ok := errors.AsType[tls.RecordHeaderError](err); ok && header.Conn != nil {
		return linkerr.Errorf(linkerr.PeerNotTLS, "the peer's first bytes are %q", header.RecordHeader[:])
	}
	if remoteAlert(err) != nil {
		return h.classifyAlert(err)
	}
	if h.refusesByBadRecord(err) {
		return h.explainBadRecord(err)
	}
	if errors.Is(err, io.EOF) {
		return ExplainClose(err, false)
	}
	for _, known := range untypedFailures {
		if strings.Contains(err.Error(), known.text) {
			return linkerr.New(known.cause, err)
		}
	}
	return linkerr.New(linkerr.Protocol, err)
}

func (h *Handshake) classifyCallback(callback callbackError) *linkerr.Error {
	switch {
	case callback.cause != linkerr.CertInvalid:
		return linkerr.New(callback.cause, callback.error)
	case h.server:
		return linkerr.New(linkerr.ClientCertRefused, callback.error)
	default:
		return classifyChain(callback.error)
	}
}

// classifyChain says why a server's certificate was refused.
func classifyChain(err error) *linkerr.Error {
	if mismatch, ok := errors.AsType[x509.HostnameError](err); ok {
		leaf := mismatch.Certificate
		ips := make([]string, len(leaf.IPAddresses))
		for i, ip := range leaf.IPAddresses {
			ips[i] = ip.String()
		}
		return linkerr.Errorf(linkerr.NameMismatch,
			"the certificate has the DNS names %s, the IP addresses %s and the CN %q: %w",
			listed(leaf.DNSNames), listed(ips), leaf.Subject.CommonName, mismatch)
	}
	if unknown, ok := errors.AsType[x509.UnknownAuthorityError](err); ok && unknown.Cert != nil {
		return linkerr.Errorf(linkerr.UnknownCA, "the issuer is %q: %w", distinguishedName(unknown.Cert.RawIssuer), err)
	}
	if _, ok := errors.AsType[x509.SystemRootsError](err); ok {
		return linkerr.New(linkerr.UnknownCA, err)
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return linkerr.New(linkerr.CertExpired, err)
	}
	return linkerr.New(linkerr.CertInvalid, err)
}

func (h *Handshake) classifyAlert(err error) *linkerr.Error {
	switch {
	case h.refusesCertificate(err):
		return h.explainRefusal(err)
	case h.server && isAlert(err, certificateAlerts...):
		failure := linkerr.Errorf(linkerr.CertInvalid, "the client refused our certificate: %w", err)
		failure.Hint = "check that the client trusts our CA, and dials a name that our certificate has"
		return failure
	case !h.server && isAlert(err, handshakeFailure, protocolVersion):
		// A server sends the same alerts when its key suits no version or suite that we offer.
		failure := linkerr.New(linkerr.TLSNoOverlap, err)
		failure.Hint += "; also check that the broker's key store (its ssl.keystore.location) " +
			"has an RSA or ECDSA key, and not DSA, which older keytool makes by default"
		return failure
	case isAlert(err, handshakeFailure, protocolVersion, insufficientSecurity):
		return linkerr.New(linkerr.TLSNoOverlap, err)
	case isAlert(err, unrecognizedName):
		return linkerr.New(linkerr.NameMismatch, err)
	case isAlert(err, internalError, userCanceled):
		return linkerr.New(linkerr.Closed, err)
	default:
		return linkerr.New(linkerr.Protocol, err)
	}
}

func (h *Handshake) refusesCertificate(err error) bool {
	return h.request != nil && (isAlert(err, certificateAlerts...) || isAlert(err, handshakeFailure, decryptError))
}

// refusesByBadRecord reports whether err may mean that the server refused our certificate. Kafka 2.8 and older send
// their last messages again instead of an alert, which crypto/tls reports as a bad record.
func (h *Handshake) refusesByBadRecord(err error) bool {
	_, badHeader := errors.AsType[tls.RecordHeaderError](err)
	op, _ := errors.AsType[*net.OpError](err)
	// crypto/tls has no type for this error.
	outOfOrder := strings.Contains(err.Error(), "received unexpected handshake message")
	return h.request != nil && (badHeader || outOfOrder || op != nil && op.Op == "local error")
}

// explainBadRecord reports a bad record as a refusal of our certificate. The network can damage a record too. So if we
// sent a certificate and see no fault in it, the error is marked as a guess and is retriable.
func (h *Handshake) explainBadRecord(err error) *linkerr.Error {
	failure := h.explainRefusal(fmt.Errorf("it answered with a bad record, as Kafka 2.8 and older do: %w", err))
	if h.request.sent && h.ownFault() == nil {
		failure.Hint, failure.Retriable = "a guess from a bad record: "+failure.Hint, true
	}
	return failure
}

// remoteAlert returns the alert that the peer sent, if that is what err is.
func remoteAlert(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return op.Err
	}
	return nil
}

// isAlert reports whether err is one of the given alerts, received from the peer. It compares their texts, because a
// received alert has an unexported type.
func isAlert(err error, among ...tls.AlertError) bool {
	received := remoteAlert(err)
	return received != nil && slices.ContainsFunc(among, func(alert tls.AlertError) bool {
		return alert.Error() == received.Error()
	})
}
