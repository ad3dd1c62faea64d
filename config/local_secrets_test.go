package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/config"
	"github.com/klink/klink/config/oauth"
	"github.com/klink/klink/internal/properties"
	"github.com/klink/klink/internal/testkit/tlstest"
)

const useOAuthBearer = "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\n"

func TestWithoutProvidersUsesNoSecretOfThisMachine(t *testing.T) {
	identity := identityFrom(t, tlstest.NewCA(t, "ca").Authority)
	keyFile, inline := write(t, identity), properties.Escape(identity)
	jaasFile := config.WithJAASFile(write(t, "KafkaClient { "+plainModule+"username=alice password="+secret+"; };"))
	for _, text := range []string{
		useOAuthBearer + "sasl.oauthbearer.token.endpoint.url=file:" + write(t, secret),
		useOAuthBearer + "sasl.oauthbearer.token.endpoint.url=https://login.invalid\n" +
			"sasl.jaas.config=org.apache.kafka.common.security." +
			`oauthbearer.OAuthBearerLoginModule required clientId=a clientSecret=b ` +
			`ssl.keystore.location="` + keyFile + `";`,
		useTLS + "ssl.keystore.location=" + keyFile,
		useTLS + "ssl.key.location=" + keyFile,
		useTLS + "ssl.key.pem=" + inline + "\nssl.certificate.location=" + keyFile,
		usePlain,
	} {
		options := []config.Option{oauth.Option()}
		if text == usePlain {
			options = append(options, jaasFile)
		}
		read(t, text, options...)
		assert.Contains(t, refusal(t, text, append(options, config.WithoutProviders())...),
			"no secret of this machine", text)
	}
}

func TestWithoutProvidersTakesTrustStoresAndTheSettingsOwnSecrets(t *testing.T) {
	ca := tlstest.NewCA(t, "ca")
	read(t, usePlain+aliceLogin+"ssl.truststore.location="+write(t, string(ca.PEM()))+
		"\nssl.keystore.key="+properties.Escape(identityFrom(t, ca.Authority)), config.WithoutProviders())
}

func TestWithoutProvidersAlsoHoldsForAFileThatChanges(t *testing.T) {
	ca := tlstest.NewCA(t, "ca")
	text := useOAuthBearer + "sasl.oauthbearer.access.token=inline\nssl.truststore.location=" +
		write(t, string(ca.PEM())) + "\n"
	cfg, rewrite := loadFile(t, text, oauth.Option(), config.WithoutProviders())
	rewrite(text + providers + "sasl.oauthbearer.access.token=${file:" + write(t, "k="+secret) + ":k}\n" +
		"ssl.keystore.location=" + write(t, identityFrom(t, ca.Authority)))
	assert.Contains(t, opening(t, cfg), "Bearer inline")
	material, stale := cfg.Stores.Current()
	assert.Empty(t, material.Identities)
	assert.ErrorContains(t, stale, "no secret of this machine")
}
