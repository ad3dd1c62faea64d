// Package aws adds Amazon MSK's IAM login to [config], in both forms that AWS documents. Pass [Option]:
//
//	cfg, err := config.Load("client.properties", aws.Option())
//
// It is a separate package so that other programs do not link the AWS SDK.
package aws

import (
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/awsiam"
	"github.com/klink/klink/config"
)

const (
	jaasKey = "sasl.jaas.config"

	javaPackage  = "software.amazon.msk.auth.iam."
	iamModule    = javaPackage + "IAMLoginModule"
	bearerModule = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
)

// Option adds sasl.mechanism=AWS_MSK_IAM, and OAUTHBEARER with AWS's IAMOAuthBearerLoginCallbackHandler. It reads the
// JAAS options of AWS's library. No credentials are read or fetched before the first login.
func Option() config.Option {
	iam := builder(iamModule, awsiam.New)
	return config.Bundle(
		config.WithMechanism("AWS_MSK_IAM", iam),
		config.WithHandler(javaPackage+"IAMClientCallbackHandler", iam),
		config.WithHandler(javaPackage+"IAMOAuthBearerLoginCallbackHandler", builder(bearerModule, awsiam.Bearer)),
	)
}

func builder(
	module string, open func(awsiam.Config) (authenticator.Mechanism, error),
) func(config.Settings) (authenticator.Mechanism, error) {
	return func(s config.Settings) (authenticator.Mechanism, error) {
		if given := s.JAASModule(); given != "" && given != module {
			return nil, s.Errorf(jaasKey, "this form of IAM login needs the login module %s", module)
		}
		login, err := readOptions(s)
		if err != nil {
			return nil, err
		}
		if login.Credentials == nil {
			if err := s.CheckLocalSecret(jaasKey, "this machine's AWS credentials"); err != nil {
				return nil, err
			}
		}
		return open(login)
	}
}
