package awsiam

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	sdkconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"github.com/klink/klink/linkerr"
)

// roleDuration is the default of STS, which every role allows. Without it the SDK would ask for only 15 minutes.
const roleDuration = time.Hour

// chain gets credentials from the SDK. Its fetches never overlap.
type chain struct {
	config Config
	// sources is how the SDK found the first credentials, as in "a profile, then AssumeRole".
	sources []aws.CredentialSource
}

// fetch loads the SDK's configuration each time, because a loaded configuration never reads the shared files again.
func (c *chain) fetch(ctx context.Context, clusterRegion string) (signer, *linkerr.Error) {
	region, failure := c.sdkRegion(ctx, clusterRegion)
	if failure != nil {
		return signer{}, failure
	}
	loaded, err := c.load(ctx, c.config.Credentials, cmp.Or(c.config.STSRegion, region))
	if err != nil {
		return signer{}, explain(err)
	}
	var sources []aws.CredentialSource
	if found, ok := loaded.Credentials.(aws.CredentialProviderSource); ok {
		sources = found.ProviderSources()
	}
	if failure := c.checkSources(sources); failure != nil {
		return signer{}, failure
	}
	credentials, err := c.withRole(loaded).Retrieve(ctx)
	switch {
	case err != nil:
		return signer{}, explain(err)
	case !credentials.HasKeys():
		return signer{}, linkerr.Errorf(linkerr.CredentialsUnavailable, "the AWS credentials have no keys")
	}
	c.sources = sources
	return signer{credentials, region}, nil
}

// sdkRegion returns the region that the SDK is configured with, or else the cluster's, or else the instance's.
func (c *chain) sdkRegion(ctx context.Context, clusterRegion string) (string, *linkerr.Error) {
	loaded, err := c.load(ctx, aws.AnonymousCredentials{}, "")
	if err != nil {
		return "", explain(err)
	}
	if region := cmp.Or(loaded.Region, clusterRegion); region != "" {
		return region, nil
	}
	instance, err := imds.NewFromConfig(loaded).GetRegion(ctx, nil)
	if err != nil {
		failure := linkerr.Errorf(linkerr.CredentialsUnavailable,
			"neither the broker's name, the AWS SDK's settings nor the instance metadata give a region")
		failure.Hint = "set AWS_REGION to the cluster's region"
		return "", failure
	}
	return instance.Region, nil
}

// load returns the SDK's configuration. If provider is nil or region is empty, the SDK finds its own.
func (c *chain) load(ctx context.Context, provider aws.CredentialsProvider, region string) (aws.Config, error) {
	return sdkconfig.LoadDefaultConfig(ctx, func(o *sdkconfig.LoadOptions) error {
		o.SharedConfigProfile, o.Credentials, o.Region = c.config.Profile, provider, region
		o.Logger = logging.Nop{} // The SDK would write to standard error.
		// The SDK does not pass the fetch's deadline on, so a request that hangs would never end.
		client := awshttp.NewBuildableClient().WithTimeout(fetchTimeout)
		o.HTTPClient = client
		o.EndpointCredentialOptions = func(container *endpointcreds.Options) { container.HTTPClient = client }
		// The session name is part of the principal, and the SDK would make up a new one for each fetch.
		o.AssumeRoleCredentialOptions = func(role *stscreds.AssumeRoleOptions) {
			role.RoleSessionName = cmp.Or(role.RoleSessionName, c.config.SessionName)
			role.Duration = cmp.Or(role.Duration, roleDuration)
		}
		o.WebIdentityRoleCredentialOptions = func(role *stscreds.WebIdentityRoleOptions) {
			role.RoleSessionName = cmp.Or(role.RoleSessionName, c.config.SessionName)
		}
		if c.config.FIPS {
			o.UseFIPSEndpoint = aws.FIPSEndpointStateEnabled
		}
		if c.config.MaxAttempts > 0 || c.config.MaxBackoff > 0 {
			o.Retryer = c.newRetryer
		}
		return nil
	})
}

func (c *chain) newRetryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = cmp.Or(c.config.MaxAttempts, o.MaxAttempts)
		o.MaxBackoff = cmp.Or(c.config.MaxBackoff, o.MaxBackoff)
	})
}

// checkSources refuses the two cases in which the SDK would silently fall back to another identity: the named profile
// has no credentials, or the credentials now come from another source than at first.
func (c *chain) checkSources(sources []aws.CredentialSource) *linkerr.Error {
	isMachineRole := len(sources) == 1 &&
		(sources[0] == aws.CredentialSourceIMDS || sources[0] == aws.CredentialSourceHTTP)
	switch {
	case c.config.Profile != "" && isMachineRole:
		failure := linkerr.Errorf(linkerr.CredentialsUnavailable, "the AWS profile has no credentials")
		failure.Hint = "add them to the profile, or name no profile to use the role of the container or the instance"
		return failure
	case c.sources != nil && !slices.Equal(c.sources, sources): // A shared file may be half written.
		failure := linkerr.Errorf(linkerr.CredentialsUnavailable,
			"the AWS SDK now finds another kind of credentials than at first, which may be another identity")
		failure.Hint = "restore the AWS profile, or restart the program to use the new credentials"
		return failure
	}
	return nil
}

// guarded adds a timeout to a provider, and recovers from its panic. The SDK calls the provider without a deadline, and
// on a goroutine where no link would recover. The panic's value is not shown, because it may be a secret.
func guarded(provider aws.CredentialsProvider) aws.CredentialsProviderFunc {
	return func(ctx context.Context) (credentials aws.Credentials, err error) {
		defer func() {
			if recover() != nil {
				err = linkerr.Errorf(linkerr.CredentialsUnavailable, "the provider of AWS credentials panicked")
			}
		}()
		ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
		defer cancel()
		return provider.Retrieve(ctx)
	}
}

// withRole returns the provider of the credentials to log in with.
func (c *chain) withRole(loaded aws.Config) aws.CredentialsProvider {
	if c.config.RoleARN == "" {
		return loaded.Credentials
	}
	client := sts.NewFromConfig(loaded)
	return stscreds.NewAssumeRoleProvider(client, c.config.RoleARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.Duration = c.config.SessionName, roleDuration
		if c.config.ExternalID != "" {
			o.ExternalID = &c.config.ExternalID
		}
	})
}
