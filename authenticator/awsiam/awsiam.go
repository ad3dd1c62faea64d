// Package awsiam logs in to Amazon MSK with IAM. Most users call [New], which uses the AWS SDK's default credentials:
//
//	mechanism, err := awsiam.New(awsiam.Config{})
//	klink.Config{TLS: &tls.Config{}, SASL: mechanism}
//
// Anyone who sees a login can replay it for 15 minutes. So the mechanisms refuse a link without TLS, unless the user
// has set AllowCleartext.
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
	// defaultSessionName is the name that AWS's Java library uses, so that policies written for that library match.
	defaultSessionName = "aws-msk-iam-auth"

	refusalAdvice = "for IAM, check that the identity's policy allows kafka-cluster:Connect on this cluster, " +
		"and check the region and this machine's clock"
)

// Config says whose credentials to use. The zero value uses the SDK's default chain: the environment, web identity,
// the shared files, and then the role of the container or the instance.
type Config struct {
	// Profile names a profile of the shared files to use in place of the default chain.
	Profile string
	// Credentials replaces the default chain. It need not cache its results. Do not set it together with Profile. Its
	// error could quote a secret, so the error's text is shown only if it is a [*linkerr.Error].
	Credentials aws.CredentialsProvider

	// RoleARN is a role to assume with the credentials above. If the role cannot be assumed, the login fails.
	RoleARN string
	// ExternalID is sent with the request for RoleARN.
	ExternalID string
	// SessionName is the session name for RoleARN. It is also used for a profile's role and for web identity, if they
	// have no session name of their own. The default is "aws-msk-iam-auth".
	SessionName string

	// Region is the cluster's region. The default is the region in the broker's host name, or else the SDK's region, or
	// else the EC2 instance's.
	Region string
	// STSRegion is where roles are assumed. The default is the SDK's region, or else the cluster's.
	STSRegion string
	// FIPS makes the SDK use FIPS endpoints.
	FIPS bool
	// MaxAttempts limits the attempts at each request for credentials. MaxBackoff limits the pause between two
	// attempts. If both are zero, the SDK's own settings apply.
	MaxAttempts int
	MaxBackoff  time.Duration
}

// New returns the mechanism AWS_MSK_IAM. It reads no file and fetches no credentials until the first login. All links
// that use the mechanism share its credentials. It does not need to be closed. The error has the cause config.
func New(config Config) (authenticator.Mechanism, error) {
	return newMechanism(config, "AWS_MSK_IAM", startIAM)
}

// Bearer is like [New], but returns the other mechanism that MSK accepts: OAUTHBEARER, with a signed URL as the token.
func Bearer(config Config) (authenticator.Mechanism, error) {
	return newMechanism(config, "OAUTHBEARER", startBearer)
}

// startFunc begins a login: it is startIAM or startBearer.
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
