// Package awsiam logs in to Amazon MSK with IAM. Most users call [New], which uses the AWS SDK's default credentials:
//
//	mechanism, err := awsiam.New(awsiam.Config{})
//	klink.Config{TLS: &tls.Config{}, SASL: mechanism}
//
// Whoever sees a login can repeat it for 15 minutes, so a link without TLS is refused unless the user has allowed it.
package awsiam

import (
	"cmp"
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
)

const (
	// defaultSessionName is that of AWS's Java library, so that policies written for it still match.
	defaultSessionName = "aws-msk-iam-auth"

	refusalAdvice = "for IAM, check that the identity's policy allows kafka-cluster:Connect on this cluster, " +
		"and check the region and this machine's clock"
)

// Config says whose credentials to use. The zero value uses the SDK's default chain: the environment, web identity,
// the shared files, and then the role of the container or the instance.
type Config struct {
	// Profile names a profile of the shared files to use in place of the default chain.
	Profile string
	// Credentials replaces the default chain. It needs no cache of its own. It cannot be set with Profile.
	// The text of its error could quote a secret, so it is shown only for a [*linkerr.Error].
	Credentials aws.CredentialsProvider

	// RoleARN is a role to assume with those credentials. If that fails, so does the login.
	RoleARN string
	// ExternalID is sent with the request for RoleARN.
	ExternalID string
	// SessionName names the session of RoleARN. It also serves for a role in a profile or for web identity, where
	// those have no name of their own. The default is "aws-msk-iam-auth".
	SessionName string

	// Region is the cluster's. The default is the region in the broker's name, or else the SDK's.
	Region string
	// STSRegion is where roles are assumed. The default is the SDK's region, or else the cluster's.
	STSRegion string
	// FIPS has the SDK use FIPS endpoints.
	FIPS bool
	// MaxAttempts limits the attempts at each request for credentials, and MaxBackoff the pause between two.
	// If both are zero, the SDK's own settings count.
	MaxAttempts int
	MaxBackoff  time.Duration
}

// New returns the mechanism AWS_MSK_IAM. It reads and fetches nothing yet. All links that share the mechanism share
// its credentials, and it needs no closing. The error has the cause config.
func New(config Config) (authenticator.Mechanism, error) {
	return newMechanism(config, "AWS_MSK_IAM", startIAM)
}

// Bearer is [New] for the other form that MSK takes: OAUTHBEARER, with a signed URL for a token.
func Bearer(config Config) (authenticator.Mechanism, error) {
	return newMechanism(config, "OAUTHBEARER", startBearer)
}

// startFunc begins one form of login.
type startFunc func(context.Context, authenticator.Link, signer) (authenticator.Exchange, error)

func newMechanism(config Config, name string, start startFunc) (authenticator.Mechanism, error) {
	switch {
	case config.Profile != "" && config.Credentials != nil:
		return nil, linkerr.Errorf(linkerr.Config, "both Profile and Credentials are set")
	case config.ExternalID != "" && config.RoleARN == "":
		return nil, linkerr.Errorf(linkerr.Config, "ExternalID is set without RoleARN")
	case config.MaxAttempts < 0 || config.MaxBackoff < 0:
		return nil, linkerr.Errorf(linkerr.Config, "MaxAttempts or MaxBackoff is negative")
	}
	config.SessionName = cmp.Or(config.SessionName, defaultSessionName)
	if config.Credentials != nil {
		config.Credentials = guarded(config.Credentials)
	}
	shared := &cache{fetch: (&chain{config: config}).fetch}
	return mechanism{name, config.Region, start, func() *cache { return shared }}, nil
}

type mechanism struct {
	name, region string
	start        startFunc
	// cache is a function so that fmt cannot print the credentials.
	cache func() *cache
}

func (m mechanism) Name() string { return m.name }

func (m mechanism) Start(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
	if err := link.CheckPrivate(); err != nil {
		return nil, err
	}
	region := cmp.Or(m.region, regionIn(link.Host))
	current, err := m.cache().get(ctx, region, link.SessionExpiry)
	if err != nil {
		return nil, err
	}
	current.region = cmp.Or(region, current.region)
	return m.start(ctx, link, current)
}

func (m mechanism) Revision(context.Context) uint64 { return m.cache().revision() }

func (m mechanism) Advice() string {
	if failure := m.cache().lastFailure(); failure != nil {
		return refusalAdvice + "; the last good credentials were sent, since a refresh failed: " + failure.Err.Error()
	}
	return refusalAdvice
}
