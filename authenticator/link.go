package authenticator

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"time"

	"github.com/klink/klink/linkerr"
)

// Link describes the connection that a mechanism logs in on.
type Link struct {
	// Addr is the host and port that the client dialled. On a server, it is the client's address.
	Addr string
	// Host is Addr without the port.
	Host string
	// Encrypted reports whether TLS or another layer encrypts the link.
	Encrypted bool
	// TLS is the state of the link's completed handshake, whether full or resumed. It is nil without TLS. A renewal
	// sees the same state as the first login.
	//
	// Any goroutine may read it and call its ExportKeyingMaterial, even after the link has ended. It is shared,
	// so do not change it.
	TLS *tls.ConnectionState
	// AllowCleartext reports whether the user allows secrets to be sent on a link that is not encrypted.
	AllowCleartext bool
	// SessionExpiry is when the current session ends. It is set only on a client, for a renewal (re-authentication). A
	// credential that expires by then cannot extend the session.
	SessionExpiry time.Time
}

// CheckPrivate returns an error unless the link is encrypted or AllowCleartext is set. A mechanism that sends or
// receives a password or a bearer token calls it in Start.
func (l Link) CheckPrivate() error {
	if l.Encrypted || l.AllowCleartext {
		return nil
	}
	err := linkerr.Errorf(linkerr.Config, "this mechanism would expose its secret on a link without TLS")
	err.Hint = "use TLS, or accept the risk with AllowCleartext or security.protocol=SASL_PLAINTEXT"
	return err
}

// VerifiedCertificate returns the peer's certificate, or nil if TLS has not verified its chain. On a server, the peer
// is the client. The certificate's issuers are in TLS.VerifiedChains.
func (l Link) VerifiedCertificate() *x509.Certificate {
	if l.TLS == nil || len(l.TLS.VerifiedChains) == 0 {
		return nil
	}
	return l.TLS.VerifiedChains[0][0]
}

// ChannelBinding returns the tls-exporter value of RFC 9266: 32 bytes that are the same at both ends of this TLS
// connection, and differ on every other connection. A proof that includes them cannot be replayed on another link. Do
// not use them as a secret key. A renewal gets the same bytes as the first login.
//
// The error has the cause config. It occurs without TLS, and on TLS 1.2 without the extended master secret (RFC 7627).
func (l Link) ChannelBinding() ([]byte, error) {
	if l.TLS == nil {
		failure := linkerr.Errorf(linkerr.Config, "this mechanism binds its login to TLS, and the link has no TLS")
		failure.Hint = "use TLS on both ends, with security.protocol=SASL_SSL"
		return nil, failure
	}
	// The RFC specifies an empty context. In TLS 1.2, a nil context gives different bytes.
	binding, err := l.TLS.ExportKeyingMaterial("EXPORTER-Channel-Binding", []byte{}, 32)
	if err != nil {
		failure := linkerr.Errorf(linkerr.Config, "this mechanism cannot bind its login to the TLS connection: %w", err)
		failure.Hint = "enable TLS 1.3 on both ends"
		return nil, failure
	}
	return binding, nil
}

type linkKey struct{}

// LinkFrom returns the link that is logging in. Call it in a callback of plain.Server, scram.Server or
// oauthbearer.Server, with the callback's context. If ctx has no link, it returns the zero Link, which has no TLS.
func LinkFrom(ctx context.Context) Link {
	link, _ := ctx.Value(linkKey{}).(Link)
	return link
}

// WithLink returns a context from which [LinkFrom] gets link. Use it in a mechanism that has callbacks of its own,
// or to test a callback.
func WithLink(ctx context.Context, link Link) context.Context {
	return context.WithValue(ctx, linkKey{}, link)
}
