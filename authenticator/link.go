package authenticator

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"time"

	"github.com/klink/klink/linkerr"
)

// Link is what a mechanism is told about the link that it logs in on.
type Link struct {
	// Addr is the host and port as dialled; on a server, the client's address.
	Addr string
	// Host is Addr without the port.
	Host string
	// Encrypted reports that the exchange is private.
	Encrypted bool
	// TLS is the state of the link's finished handshake, also a resumed one, or nil without TLS. A renewal sees the
	// same state as the first login. Any goroutine may read it and call its ExportKeyingMaterial, also after the
	// link has ended. It is shared: do not change it.
	TLS *tls.ConnectionState
	// AllowCleartext reports that the user has agreed to secrets crossing a link that is not encrypted.
	AllowCleartext bool
	// SessionExpiry is zero at a link's first login. At a client's renewal it is when the session ends, which
	// a credential must outlast to be of use.
	SessionExpiry time.Time
}

// CheckPrivate returns an error unless a secret may cross the link as it is. A mechanism that sends or
// takes a password or a bearer token calls it in Start.
func (l Link) CheckPrivate() error {
	if l.Encrypted || l.AllowCleartext {
		return nil
	}
	err := linkerr.Errorf(linkerr.Config, "this mechanism would expose its secret on a link without TLS")
	err.Hint = "use TLS, or accept the risk with AllowCleartext or security.protocol=SASL_PLAINTEXT"
	return err
}

// VerifiedCertificate returns the peer's certificate if TLS has verified its chain, or else nil. On a server that is
// the client's certificate. TLS.VerifiedChains has its issuers.
func (l Link) VerifiedCertificate() *x509.Certificate {
	if l.TLS == nil || len(l.TLS.VerifiedChains) == 0 {
		return nil
	}
	return l.TLS.VerifiedChains[0][0]
}

// ChannelBinding returns 32 bytes that the two ends of this TLS connection share, and no other connection does: the
// tls-exporter value of RFC 9266. A proof that covers them is of no use on another link. They are not a secret key,
// and a renewal gets the same bytes.
//
// It fails with the cause config without TLS, and on TLS 1.2 without the extended master secret (RFC 7627).
func (l Link) ChannelBinding() ([]byte, error) {
	if l.TLS == nil {
		failure := linkerr.Errorf(linkerr.Config, "this mechanism binds its login to TLS, and the link has no TLS")
		failure.Hint = "use TLS on both ends, with security.protocol=SASL_SSL"
		return nil, failure
	}
	// The RFC's context is empty. In TLS 1.2 a nil one gives other bytes.
	binding, err := l.TLS.ExportKeyingMaterial("EXPORTER-Channel-Binding", []byte{}, 32)
	if err != nil {
		failure := linkerr.Errorf(linkerr.Config, "this mechanism cannot bind its login to the TLS connection: %w", err)
		failure.Hint = "enable TLS 1.3 on both ends"
		return nil, failure
	}
	return binding, nil
}

type linkKey struct{}

// LinkFrom returns the link of the login that a callback of plain.Server, scram.Server or oauthbearer.Server is
// checking. For a context without a link it returns the zero Link, which has no TLS.
func LinkFrom(ctx context.Context) Link {
	link, _ := ctx.Value(linkKey{}).(Link)
	return link
}

// WithLink returns a context from which [LinkFrom] gets link. It is for a mechanism that has callbacks of its own,
// and for the test of a callback.
func WithLink(ctx context.Context, link Link) context.Context {
	return context.WithValue(ctx, linkKey{}, link)
}
