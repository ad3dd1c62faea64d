package awsiam_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/awsiam"
	"github.com/klink/klink/internal/testkit/cloudtest"
	"github.com/klink/klink/linkerr"
)

const aliceKeys = "aws_access_key_id=" + cloudtest.AccessKeyID + "\n" +
	"aws_secret_access_key=" + cloudtest.SecretAccessKey + "\n"

func logIn(t *testing.T, account *cloudtest.AWS, config awsiam.Config) (string, error) {
	return cloudtest.LogIn(t, iam.with(t, config), account.IAM(cloudtest.Broker))
}

// useContainerRole has a loopback endpoint give the machine's own credentials, for the principal "container".
func useContainerRole(t *testing.T, account *cloudtest.AWS) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close") // An idle connection would stop the clock of synctest.
		id, secret, token, expiry := account.Issue("container")
		_, _ = fmt.Fprintf(w, `{"AccessKeyId":%q,"SecretAccessKey":%q,"Token":%q,"Expiration":%q}`,
			id, secret, token, expiry.Format(time.RFC3339))
	}))
	t.Cleanup(server.Close)
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", server.URL)
}

func useProfiles(t *testing.T) {
	token := cloudtest.SetFile(t, "UNUSED_TOKEN_FILE", cloudtest.WebIdentityToken)
	cloudtest.SetFile(t, "AWS_CONFIG_FILE", "[profile keys]\n"+aliceKeys+`
[profile role]
source_profile=keys
role_arn=`+roles+`orders
[profile named]
source_profile=role
role_arn=`+roles+`billing
role_session_name=mine
[profile web]
web_identity_token_file=`+token+`
role_arn=`+roles+`orders
[profile lost-token]
web_identity_token_file=`+cloudtest.WebIdentityToken+`
role_arn=`+roles+`orders
[profile denied]
source_profile=keys
role_arn=`+roles+`denied
[profile web-denied]
web_identity_token_file=`+token+`
role_arn=`+roles+`denied
[profile orphan]
source_profile=missing
role_arn=`+roles+`orders
[profile mfa]
source_profile=keys
role_arn=`+roles+`orders
mfa_serial=x
[profile empty]
region=us-east-1
[profile process]
credential_process=echo `+cloudtest.SecretAccessKey+`
[profile indented]
use_fips_endpoint=false
retry_mode=standard
  `+cloudtest.SecretAccessKey+`
`)
}

func TestEachSourceLogsInUnderAFixedSessionName(t *testing.T) {
	account := cloudtest.UseAWS(t)
	useContainerRole(t, account)
	useProfiles(t)
	check := func(want string, config awsiam.Config) {
		t.Helper()
		got, err := logIn(t, account, config)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	check("alice", awsiam.Config{})
	check("orders/aws-msk-iam-auth", awsiam.Config{RoleARN: roles + "orders"})
	check("orders/aws-msk-iam-auth", awsiam.Config{Profile: "role"})
	check("orders/aws-msk-iam-auth", awsiam.Config{Profile: "web"})
	check("orders/ours", awsiam.Config{Profile: "role", SessionName: "ours"})
	check("billing/mine", awsiam.Config{Profile: "named", SessionName: "ours"})

	t.Setenv("AWS_ACCESS_KEY_ID", "")
	check("container", awsiam.Config{})
	check("alice", awsiam.Config{Profile: "keys"})
	cloudtest.SetFile(t, "AWS_WEB_IDENTITY_TOKEN_FILE", cloudtest.WebIdentityToken)
	t.Setenv("AWS_ROLE_ARN", roles+"pod")
	check("pod/aws-msk-iam-auth", awsiam.Config{})
	t.Setenv("AWS_ROLE_SESSION_NAME", "theirs")
	check("pod/theirs", awsiam.Config{})
}

// The environment and the container both have credentials that the broker would take.
func TestAFailureIsExplainedAndGivesNoOtherIdentity(t *testing.T) {
	account := cloudtest.UseAWS(t)
	useContainerRole(t, account)
	useProfiles(t)
	for want, config := range map[string]awsiam.Config{
		"STS AssumeRole failed with status 403: AccessDenied": {RoleARN: roles + "denied"},
		"its trust policy": {Profile: "denied"},
		"AssumeRoleWithWebIdentity failed with status 403": {Profile: "web-denied"},
		"the web identity token file cannot be read":       {Profile: "lost-token"},
		"the source_profile of a role does not exist":      {Profile: "orphan"},
		"the profile does not exist":                       {Profile: "missing"},
		"the AWS profile has no credentials":               {Profile: "empty"},
		"needs an MFA code":                                {Profile: "mfa"},
		"credential_process failed":                        {Profile: "process"},
		"not shown":                                        {Profile: "indented"},
	} {
		_, err := logIn(t, account, config)
		require.ErrorIs(t, err, linkerr.CredentialsUnavailable, want)
		assert.ErrorContains(t, err, want)
		for _, secret := range []string{cloudtest.AccessKeyID, cloudtest.SecretAccessKey, cloudtest.WebIdentityToken} {
			assert.NotContains(t, err.Error(), secret)
		}
	}
	_, err := logIn(t, account, awsiam.Config{RoleARN: roles + "denied"})
	assert.False(t, linkerr.IsRetriable(err))
}

func TestNoCredentialsAtAll(t *testing.T) {
	_, err := logIn(t, cloudtest.StartAWS(t), awsiam.Config{})
	assert.ErrorContains(t, err, "the environment and the shared files have none")
}

func TestAnOutageOfSTSIsRetriable(t *testing.T) {
	account := cloudtest.UseAWS(t)
	var requests atomic.Int32
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer down.Close()
	t.Setenv("AWS_ENDPOINT_URL_STS", down.URL)
	_, err := logIn(t, account, awsiam.Config{RoleARN: roles + "orders", MaxAttempts: 5, MaxBackoff: time.Millisecond})
	assert.ErrorContains(t, err, "status 503")
	assert.True(t, linkerr.IsRetriable(err))
	assert.EqualValues(t, 5, requests.Load())
}

func TestTheSharedFileIsReadAgain(t *testing.T) {
	account := cloudtest.StartAWS(t)
	useContainerRole(t, account)
	path := cloudtest.SetFile(t, "AWS_SHARED_CREDENTIALS_FILE", "[default]\n"+aliceKeys)
	synctest.Test(t, func(t *testing.T) {
		mechanism := iam.with(t, awsiam.Config{})
		principalWith := func(content string) string {
			require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
			time.Sleep(time.Minute)
			principal, err := cloudtest.LogIn(t, mechanism, account.IAM(cloudtest.Broker))
			require.NoError(t, err)
			return principal
		}
		assert.Equal(t, "alice", principalWith("[default]\n"+aliceKeys))
		assert.Equal(t, "alice", principalWith(""), "a half-written file must not lead to the container's role")
		assert.Contains(t, mechanism.(authenticator.Adviser).Advice(), "another kind of credentials")

		before := mechanism.(authenticator.Rotating).Revision(t.Context())
		id, secret, token, _ := account.Issue("bob")
		assert.Equal(t, "bob", principalWith(fmt.Sprintf(
			"[default]\naws_access_key_id=%s\naws_secret_access_key=%s\naws_session_token=%s\n", id, secret, token)))
		assert.NotEqual(t, before, mechanism.(authenticator.Rotating).Revision(t.Context()))
	})
}
