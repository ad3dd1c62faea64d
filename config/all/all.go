// Package all adds every login that klink has. A program that imports it links the libraries of all of them:
//
//	cfg, err := config.Load("client.properties", all.Option())
package all

import (
	"github.com/klink/klink/config"
	"github.com/klink/klink/config/aws"
	"github.com/klink/klink/config/google"
	"github.com/klink/klink/config/kerberos"
	"github.com/klink/klink/config/oauth"
)

// Option adds OAuth, Kerberos, Amazon MSK's IAM and Google's login, and OAuth for [config.LoadServer]. A separate
// option for one of these, such as [kerberos.OptionWithKrb5Conf], wins whether it comes before or after this one.
func Option() config.Option {
	return config.Bundle(oauth.Option(), oauth.ServerOption(), kerberos.Option(), aws.Option(), google.Option())
}
