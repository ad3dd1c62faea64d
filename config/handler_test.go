package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/config"
	"github.com/klink/klink/config/oauth"
)

const (
	loginHandler  = "sasl.login.callback.handler.class="
	clientHandler = "sasl.client.callback.handler.class="
	useBearer     = "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\n"
	useIAM        = "security.protocol=SASL_SSL\nsasl.mechanism=AWS_MSK_IAM\n"
	awsBearer     = "software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler\n"
	awsClient     = "software.amazon.msk.auth.iam.IAMClientCallbackHandler\n"
)

func logsInAs(user string) func(config.Settings) (authenticator.Mechanism, error) {
	return func(config.Settings) (authenticator.Mechanism, error) { return plain.New(user, "p"), nil }
}

func TestAHandlerWinsOverItsMechanism(t *testing.T) {
	t.Setenv("HANDLER", "x.Vault")
	handler, mechanism := config.WithHandler(
		"x.Vault",
		logsInAs("vault"),
	), config.WithMechanism(
		"PLAIN",
		logsInAs("own"),
	)
	for _, lines := range []string{
		loginHandler + "x.Vault", clientHandler + "X.VAULT \r\n",
		loginHandler + "x.Vault\n" + clientHandler + "x.Vault",
		"config.providers=env\n" +
			"config.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider\n" +
			loginHandler + "${env:HANDLER}",
	} {
		for _, options := range [][]config.Option{{handler, mechanism}, {mechanism, handler}} {
			cfg := read(t, usePlain+lines, options...)
			assert.Equal(t, "vault p", sent(t, cfg))
			assert.Empty(t, cfg.Warnings)
		}
	}
	assert.Equal(t, "own p", sent(t, read(t, usePlain, handler, mechanism, config.WithHandler("", logsInAs("nobody")))))
}

func TestAHandlerThatDoesNotFitIsRefused(t *testing.T) {
	handlers := config.Bundle(
		config.WithHandler("x.Vault", logsInAs("vault")), config.WithHandler("x.Other", logsInAs("other")),
		config.WithHandler("x.Nil", nil), nil)
	for text, want := range map[string]string{
		useBearer + loginHandler + "x.Vault":                              "line 2: sasl.mechanism: must be PLAIN",
		usePlain + loginHandler + "x.Vault\n" + clientHandler + "x.Other": "line 4: ",
		usePlain + loginHandler + "x.Third\n" + clientHandler + "x.Vault": "line 3: ",
		usePlain + loginHandler + "x.Nil":                                 "WithHandler was given no builder",
	} {
		assert.Contains(t, refusal(t, text, handlers), want)
	}
}

func TestAnOptionWinsOverABundleInEitherOrder(t *testing.T) {
	for text, option := range map[string]func(user string) config.Option{
		usePlain + loginHandler + "x.Y": func(user string) config.Option {
			return config.WithHandler("x.Y", logsInAs(user))
		},
		useIAM: func(user string) config.Option {
			return config.WithMechanism("AWS_MSK_IAM", logsInAs(user))
		},
	} {
		bundle := config.Bundle(config.Bundle(option("bundled")))
		assert.Equal(t, "bundled p", sent(t, read(t, text, bundle)))
		assert.Equal(t, "own p", sent(t, read(t, text, bundle, option("own"))))
		assert.Equal(t, "own p", sent(t, read(t, text, option("own"), bundle)))
	}
}

func TestTheErrorNamesTheMissingOption(t *testing.T) {
	for text, want := range map[string]string{
		useIAM:                                "aws.Option()",
		useIAM + clientHandler + awsClient:    "aws.Option()",
		useBearer + loginHandler + awsBearer:  "aws.Option()",
		useBearer + clientHandler + awsBearer: "aws.Option()",
		useBearer + loginHandler + "com.google.cloud.hosted.kafka.auth.GcpLoginCallbackHandler": "google.Option()",
	} {
		assert.Contains(t, refusal(t, text), "needs the option "+want)
		assert.Contains(t, refusal(t, text, oauth.Option()), "needs the option "+want)
		assert.Contains(t, refusal(t, text), "all.Option()")
	}
	for _, class := range []string{
		"io.strimzi.kafka.oauth.client.JaasClientOauthLoginCallbackHandler",
		"org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler",
	} {
		assert.Contains(t, refusal(t, useBearer+loginHandler+class), "needs the option oauth.Option()")
	}
}

func TestABuilderMayStillHandleACloudsHandlerClass(t *testing.T) {
	own := config.WithMechanism("AWS_MSK_IAM", func(s config.Settings) (authenticator.Mechanism, error) {
		s.Get("sasl.client.callback.handler.class")
		return plain.New("own", "p"), nil
	})
	assert.Equal(t, "own p", sent(t, read(t, useIAM+clientHandler+awsClient, own)))

	tokens := oauth.OptionWithSource(oauthbearer.Static("ours"))
	assert.Contains(t, opening(t, read(t, useBearer+loginHandler+awsBearer, tokens)), "Bearer ours")
	assert.Contains(
		t,
		refusal(t, useBearer+loginHandler+awsBearer+"sasl.oauthbearer.extensions=x", tokens),
		"name=value",
	)
}
