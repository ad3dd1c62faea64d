package aws_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/config"
	"github.com/klink/klink/config/aws"
	"github.com/klink/klink/internal/testkit/cloudtest"
	"github.com/klink/klink/linkerr"
)

func TestMain(m *testing.M) {
	cloudtest.Isolate()
	m.Run()
}

const (
	iamFile = `security.protocol=SASL_SSL
sasl.mechanism=AWS_MSK_IAM
sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required %s;
sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler
`
	bearerFile = `security.protocol=SASL_SSL
sasl.mechanism=OAUTHBEARER
sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required %s;
sasl.login.callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler
`
	role    = `awsRoleArn="arn:aws:iam::123456789012:role/orders" `
	ownKeys = `awsRoleAccessKeyId="` + cloudtest.AccessKeyID + `" ` +
		`awsRoleSecretAccessKey="` + cloudtest.SecretAccessKey + `" `
)

func load(file, jaasOptions string, more ...config.Option) (klink.Config, error) {
	return config.Read(strings.NewReader(fmt.Sprintf(file, jaasOptions)), append(more, aws.Option())...)
}

func logIn(t *testing.T, account *cloudtest.AWS, file, jaasOptions string, more ...config.Option) (string, error) {
	cfg, err := load(file, jaasOptions, more...)
	require.NoError(t, err)
	assert.Empty(t, cfg.Warnings)
	assert.NotContains(t, fmt.Sprintf("%+v %#v", cfg, cfg), cloudtest.SecretAccessKey)
	if file == iamFile {
		return cloudtest.LogIn(t, cfg.SASL, account.IAM(cloudtest.Broker))
	}
	return cloudtest.LogIn(t, cfg.SASL, account.Bearer())
}

func TestOptionsChooseTheIdentity(t *testing.T) {
	account := cloudtest.UseAWS(t)
	id, secret, token, _ := account.Issue("bob")
	cloudtest.SetFile(
		t,
		"AWS_SHARED_CREDENTIALS_FILE",
		fmt.Sprintf(
			"[bob]\r\naws_access_key_id=%s\r\naws_secret_access_key=%s\r\naws_session_token=%s\r\n",
			id,
			secret,
			token,
		),
	)
	for _, file := range []string{iamFile, bearerFile} {
		for jaasOptions, want := range map[string]string{
			``:                                   "alice",
			`awsProfileName=" bob "`:             "bob",
			role:                                 "orders/aws-msk-iam-auth",
			role + `awsRoleSessionName=producer`: "orders/producer",
			`awsDebugCreds=false awsShouldUseFips=false`: "alice",
			role + `awsAddDefaultProviders=FALSE`:        "orders/aws-msk-iam-auth",
		} {
			got, err := logIn(t, account, file, jaasOptions)
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
	}
}

func TestOptionsShapeTheRequestForARole(t *testing.T) {
	account := cloudtest.UseAWS(t)
	id, secret, token, _ := account.Issue("bob")
	_, err := logIn(t, account, iamFile, role)
	require.NoError(t, err)
	_, err = logIn(t, account, iamFile, role+fmt.Sprintf(`awsStsRegion="us-west-2" awsRoleExternalId="ext"`+
		` awsRoleAccessKeyId=%q awsRoleSecretAccessKey=%q awsRoleSessionToken=%q`, id, secret, token))
	require.NoError(t, err)

	var got []string
	for _, r := range account.Requests() {
		got = append(got, fmt.Sprint(r.Caller, " ", r.Region, " ", r.Form["ExternalId"], r.Form["DurationSeconds"]))
	}
	assert.Equal(t, []string{"alice us-east-1 [] [3600]", "bob us-west-2 [ext] [3600]"}, got)

	// The SDK refuses FIPS together with an endpoint of ours, before it sends anything.
	_, err = logIn(t, account, iamFile, role+`awsShouldUseFips=true`)
	assert.ErrorContains(t, err, "STS AssumeRole failed")
	assert.Len(t, account.Requests(), 2)
}

// countRequests points a variable at an endpoint that is down.
func countRequests(t *testing.T, variable string) *atomic.Int32 {
	var requests atomic.Int32
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	t.Cleanup(down.Close)
	t.Setenv(variable, down.URL)
	return &requests
}

func TestRetries(t *testing.T) {
	account := cloudtest.UseAWS(t)
	for _, retries := range []int{0, 7} {
		requests := countRequests(t, "AWS_ENDPOINT_URL_STS")
		_, err := logIn(t, account, iamFile, role+fmt.Sprintf(`awsMaxRetries="%d" awsMaxBackOffTimeMs="0"`, retries))
		assert.ErrorContains(t, err, "status 503")
		assert.EqualValues(t, retries+1, requests.Load())
	}
}

func TestLoadingSendsNoRequest(t *testing.T) {
	container, sts := countRequests(t, "AWS_CONTAINER_CREDENTIALS_FULL_URI"), countRequests(t, "AWS_ENDPOINT_URL_STS")
	cfg, err := load(iamFile, role+`awsMaxRetries="0"`)
	require.NoError(t, err)
	assert.Zero(t, container.Load()+sts.Load())
	_, err = cloudtest.LogIn(t, cfg.SASL, cloudtest.StartAWS(t).IAM(cloudtest.Broker))
	require.Error(t, err)
	assert.Positive(t, container.Load())
}

func TestAnOptionThatCannotBeHonouredIsNamed(t *testing.T) {
	for jaasOptions, want := range map[string]string{
		`awsRoleArn=""`:                                     "awsRoleArn must be an ARN",
		`awsProfileName=" "`:                                "awsProfileName must be given a value",
		`AWSRoleARN="x"`:                                    "awsRoleArn must be written in exactly that letter case",
		`awsRole="x"`:                                       "is none of awsAddDefaultProviders, ",
		`awsRoleExternalId="x"`:                             "awsRoleExternalId needs awsRoleArn",
		ownKeys:                                             "awsRoleAccessKeyId needs awsRoleArn",
		`awsAddDefaultProviders=false`:                      "awsAddDefaultProviders=false leaves no credentials",
		`awsShouldUseFips=yes`:                              "awsShouldUseFips must be true or false",
		`awsMaxRetries="-1"`:                                "awsMaxRetries must be a whole number",
		`awsStsRegion="example.com/"`:                       "awsStsRegion must be a region",
		`awsRoleSessionName="a b"`:                          "awsRoleSessionName must be 2 to 64",
		`awsMskRegionProvider="x.Y"`:                        "awsMskRegionProvider names Java code",
		role + `awsProfileName=p`:                           "awsProfileName and awsRoleArn name two identities",
		role + `awsRoleAccessKeyId=x`:                       "awsRoleAccessKeyId needs awsRoleSecretAccessKey",
		role + `awsRoleSecretAccessKey=hunter2`:             "awsRoleSecretAccessKey needs awsRoleAccessKeyId",
		role + `awsRoleSessionToken=hunter2`:                "awsRoleSessionToken needs awsRoleAccessKeyId",
		role + `awsRoleSecretAccessKey="a"awshunter2="end"`: "is none of",
	} {
		_, err := load(iamFile, jaasOptions)
		require.ErrorIs(t, err, linkerr.Config, jaasOptions)
		assert.ErrorContains(t, err, "line 3: sasl.jaas.config: ")
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	cfg, err := load(iamFile, role+`awsAddDefaultProviders=true awsDebugCreds=true`)
	require.NoError(t, err)
	assert.Regexp(t, `awsAddDefaultProviders=true is not obeyed.*awsDebugCreds is not obeyed`, cfg.Warnings)
}

func TestTheFormsCannotBeMixed(t *testing.T) {
	_, err := load(strings.Replace(bearerFile, "=OAUTHBEARER", "=AWS_MSK_IAM", 1), "")
	assert.ErrorContains(t, err, "sasl.mechanism: must be OAUTHBEARER")
	_, err = load(strings.Replace(iamFile, "IAMLoginModule", "Other", 1), "")
	assert.ErrorContains(t, err, "needs the login module software.amazon.msk.auth.iam.IAMLoginModule")
}

func TestWithoutProvidersOnlyTheSettingsOwnKeysAreUsed(t *testing.T) {
	for _, file := range []string{iamFile, bearerFile} {
		for _, jaasOptions := range []string{"", role, `awsProfileName=p`} {
			_, err := load(file, jaasOptions, config.WithoutProviders())
			assert.ErrorContains(t, err, "no secret of this machine")
		}
	}
	account := cloudtest.UseAWS(t)
	id, _, _, _ := account.Issue("machine")
	t.Setenv("AWS_ACCESS_KEY_ID", id)
	_, err := logIn(t, account, iamFile, role+ownKeys, config.WithoutProviders())
	require.NoError(t, err)
	assert.Equal(t, "alice", account.Requests()[0].Caller)
}
