package authenticatortest_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/authenticatortest"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/tlstest"
)

// takesCertificate makes the server accept only the certificates that accept allows. A missing
// certificate has the name "".
func takesCertificate(accept func(name string) bool) func(*parts) {
	return func(p *parts) {
		p.config.BindsCertificate = true
		p.serverCheck = func(link authenticator.Link) error {
			name := ""
			if certificate := link.VerifiedCertificate(); certificate != nil {
				name = certificate.Subject.CommonName
			}
			if err := link.CheckPrivate(); err != nil || link.TLS != nil && accept(name) {
				return err
			}
			return errors.New("wrong certificate")
		}
	}
}

// boundClient sends its secret with the channel binding.
type boundClient struct{ source authenticatortest.Source }

func (boundClient) Name() string { return "X-BOUND" }

func (c boundClient) Start(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
	binding, err := link.ChannelBinding()
	if err != nil {
		return nil, err
	}
	secret, err := c.source(ctx)
	return clientStep(func(context.Context, []byte) ([]byte, bool, error) {
		return fmt.Appendf(binding, "%s", secret), true, nil
	}), err
}

func bindsConnection(compare bool) func(*parts) {
	return func(p *parts) {
		p.config.BindsConnection, p.config.Server = true, nil
		p.config.Client = func(source authenticatortest.Source) authenticator.Mechanism { return boundClient{source} }
		p.config.Script = func() serverStep {
			return func(ctx context.Context, response []byte) ([]byte, *authenticator.Identity, error) {
				binding, err := authenticator.LinkFrom(ctx).ChannelBinding()
				if err != nil || string(response[32:]) != secret ||
					compare && string(response[:32]) != string(binding) {
					return nil, nil, errors.New("wrong proof")
				}
				return nil, &authenticator.Identity{Principal: "alice"}, nil
			}
		}
	}
}

func TestBoundMechanismsPass(t *testing.T) {
	assert.NoError(t, verdictOn(t, bindsConnection(true)))
	assert.NoError(t, verdictOn(t, takesCertificate(func(name string) bool { return name == "alice" })))
	assert.NoError(t, verdictOn(t, func(p *parts) {
		takesCertificate(func(name string) bool { return name == "laptop" })(p)
		p.config.Certificate = &tlstest.NewCA(t, "own CA").Identity(certs.Leaf{CommonName: "laptop"})[0]
	}))
}

func TestAFaultInTheUseOfTLSIsCaught(t *testing.T) {
	for _, broken := range []struct {
		rule, detail string
		alter        func(*parts)
	}{
		{"bound", "another certificate", takesCertificate(func(name string) bool { return name != "" })},
		{"bound", "without a certificate", takesCertificate(func(name string) bool {
			return name == "alice" || name == ""
		})},
		{"bound", "relayed", bindsConnection(false)},
		{"bound", "said to need TLS", func(p *parts) { p.config.NeedsTLS = true }},
		{"no-panic", "without TLS", func(p *parts) {
			p.serverCheck = func(link authenticator.Link) error { _ = link.TLS.Version; return nil }
		}},
		{"logs-in", "resumed", func(p *parts) {
			p.serverCheck = func(link authenticator.Link) error {
				if link.TLS != nil && link.TLS.DidResume {
					return errors.New("no full handshake")
				}
				return link.CheckPrivate()
			}
		}},
		{"tls", "making a TLS connection", func(p *parts) {
			chain := tlstest.NewCA(t, "own CA").Identity(certs.Leaf{CommonName: "no key"})[0].Certificate
			p.config.Certificate = &tls.Certificate{Certificate: chain}
		}},
	} {
		err := verdictOn(t, broken.alter)
		assert.ErrorContains(t, err, fmt.Sprintf("rule %q", broken.rule))
		assert.ErrorContains(t, err, broken.detail)
	}
}
