package oauthbearer

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"

	"github.com/klink/klink/authenticator"
)

// CheckThumbprint returns an error unless the client has the certificate that its token is bound to (RFC 8705,
// section 3). Call it from the function of [Server], with that function's context and the "x5t#S256" member of the
// token's "cnf" claim. An empty thumbprint matches no certificate.
//
// The certificate's chain need not be verified, since the TLS handshake proves that the client has its key.
func CheckThumbprint(ctx context.Context, thumbprint string) error {
	state := authenticator.LinkFrom(ctx).TLS
	switch {
	case thumbprint == "":
		return errors.New("the token is not bound to a client certificate")
	case state == nil || len(state.PeerCertificates) == 0:
		return errors.New("the token is bound to a client certificate, and the link has none")
	}
	sum := sha256.Sum256(state.PeerCertificates[0].Raw)
	if thumbprint != base64.RawURLEncoding.EncodeToString(sum[:]) {
		return errors.New("the token is bound to another client certificate")
	}
	return nil
}
