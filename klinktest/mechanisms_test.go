package klinktest_test

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/config"
	"github.com/klink/klink/config/oauth"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
)

func bothForms(t *testing.T, server *klinktest.Server) []klink.Config {
	t.Helper()
	loaded, err := config.Read(strings.NewReader(server.Properties()), oauth.Option())
	require.NoError(t, err)
	return []klink.Config{server.Config(), loaded}
}

func TestBothFormsOfSettingsLogInByTheFirstMechanism(t *testing.T) {
	leaktest.Check(t)
	all := []klinktest.Mechanism{klinktest.SCRAMSHA512, klinktest.OAuthBearer, klinktest.SCRAMSHA256, klinktest.Plain}
	for _, protocol := range []klinktest.Protocol{klinktest.SASLSSL, klinktest.SASLPlaintext} {
		for i, first := range all {
			server := start(t, klinktest.Options{Protocol: protocol, Mechanisms: all[i:], Handler: describePeer})
			for _, settings := range bothForms(t, server) {
				link := connect(t, settings)
				assert.Equal(t, fmt.Sprintf("encrypted=%t principal=alice by %s", protocol == klinktest.SASLSSL, first),
					link.exchange("who"))
				info, _ := link.sel.Info(linkID)
				assert.Len(t, info.Peer.SASL.Offered, len(all[i:]))
			}
		}
	}
}

func TestBothFormsOfSettingsWorkWithoutALogin(t *testing.T) {
	leaktest.Check(t)
	for want, options := range map[string]klinktest.Options{
		"encrypted=false principal=":        {Protocol: klinktest.Plaintext},
		"encrypted=true principal=":         {Protocol: klinktest.SSL},
		"encrypted=true principal=CN=alice": {Protocol: klinktest.SSL, RequestClientCert: true},
	} {
		options.Handler = describePeer
		for _, settings := range bothForms(t, start(t, options)) {
			assert.Equal(t, want, connect(t, settings).exchange("who"))
		}
	}
}

func TestRequestedClientCertificate(t *testing.T) {
	leaktest.Check(t)
	server := start(t, klinktest.Options{Protocol: klinktest.SSL, RequestClientCert: true, Handler: describePeer})
	settings := server.Config()
	settings.TLS.Certificates = nil
	assert.Equal(t, "encrypted=true principal=", connect(t, settings).exchange("who"))

	expired, err := server.CA().Issue(certs.Leaf{CommonName: "bob", NotAfter: time.Now().Add(-time.Minute)})
	require.NoError(t, err)
	settings.TLS.Certificates = []tls.Certificate{expired}
	assert.ErrorIs(t, connect(t, settings).failure("who"), linkerr.ClientCertRefused)
}

func TestOwnMechanismsReplaceTheDefaults(t *testing.T) {
	leaktest.Check(t)
	own := oauthbearer.Server(func(
		_ context.Context, token string, _ map[string]string,
	) (authenticator.Identity, error) {
		return authenticator.Identity{Principal: token}, nil
	})
	server := start(t, klinktest.Options{OwnMechanisms: []authenticator.ServerMechanism{own}, Handler: describePeer})
	settings := server.Config()
	assert.Nil(t, settings.SASL)
	assert.NotContains(t, server.Properties(), "sasl.")
	settings.SASL = withToken(t, "carol")
	assert.Contains(t, connect(t, settings).exchange("who"), "carol by OAUTHBEARER")
	settings.SASL = plain.New(server.Credentials())
	assert.ErrorIs(t, connect(t, settings).failure("who"), linkerr.MechanismUnsupported)
}

func withToken(t *testing.T, token string) authenticator.Mechanism {
	mechanism, err := oauthbearer.New(oauthbearer.Config{Source: oauthbearer.Static(token)})
	require.NoError(t, err)
	return mechanism
}

func TestOAuthBearerTakesOnlyAnUnsignedTokenWithASubjectAndAnExpiry(t *testing.T) {
	leaktest.Check(t)
	settings := start(t, klinktest.Options{Mechanisms: []klinktest.Mechanism{klinktest.OAuthBearer}, FailureDelay: -1,
		Handler: describePeer}).Config()
	jwt := func(alg, claims, signature string) string {
		encode := base64.RawURLEncoding.EncodeToString
		return encode(fmt.Appendf(nil, `{"alg":%q}`, alg)) + "." + encode([]byte(claims)) + "." + signature
	}
	const good = `{"sub":"bob","exp":1e300}`
	settings.SASL = withToken(t, jwt("none", good, ""))
	assert.Contains(t, connect(t, settings).exchange("who"), "bob by OAUTHBEARER")
	for _, token := range []string{
		"opaque", jwt("RS256", good, ""), jwt("none", good, "c2ln"), jwt("none", `{"sub":"bob"}`, ""),
		jwt("none", `{"exp":1e300}`, ""),
	} {
		settings.SASL = withToken(t, token)
		assert.ErrorContains(t, connect(t, settings).failure("who"), "invalid_token", token)
	}
}
