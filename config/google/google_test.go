package google_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/config"
	"github.com/klink/klink/config/google"
	"github.com/klink/klink/internal/testkit/cloudtest"
	"github.com/klink/klink/linkerr"
)

func TestMain(m *testing.M) {
	cloudtest.Isolate()
	m.Run()
}

const (
	settings = `security.protocol=SASL_SSL
sasl.mechanism=OAUTHBEARER
sasl.login.callback.handler.class=com.google.cloud.hosted.kafka.auth.GcpLoginCallbackHandler
sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;
`
	fileVariable = "GOOGLE_APPLICATION_CREDENTIALS"
)

func load(t *testing.T) authenticator.Mechanism {
	cfg, err := config.Read(strings.NewReader(settings), google.Option())
	require.NoError(t, err)
	assert.Empty(t, cfg.Warnings)
	return cfg.SASL
}

func logInWith(t *testing.T, cloud *cloudtest.Google, credentials string) (string, error) {
	cloudtest.SetFile(t, fileVariable, credentials)
	return cloudtest.LogIn(t, load(t), cloud.Bearer())
}

func personsFile(url, refreshToken string) string {
	return fmt.Sprintf(`{"type":"authorized_user","refresh_token":%q,"token_uri":"%s/token"}`, refreshToken, url)
}

func federatedFile(t *testing.T, url, token, more string) string {
	return fmt.Sprintf(
		`{"type":"external_account","audience":"pool","subject_token_type":"jwt","token_url":"%s/token",`+
			`"credential_source":{"file":%q}%s}`,
		url,
		cloudtest.SetFile(t, "UNUSED_TOKEN_FILE", token),
		more,
	)
}

func TestEachKindOfCredentialsNamesItsAccount(t *testing.T) {
	cloud := cloudtest.StartGoogle(t)
	impersonate := func(account string) string {
		return `,"service_account_impersonation_url":"` + cloud.URL +
			`/v1/projects/-/serviceAccounts/` + account + `:generateAccessToken"`
	}
	for want, credentials := range map[string]string{
		cloudtest.ServiceAccount: cloud.KeyFile,
		cloudtest.Person:         personsFile(cloud.URL, cloudtest.RefreshToken),
		"a@example.com":          federatedFile(t, cloud.URL, cloudtest.WebIdentityToken, impersonate("a@example.com")),
		"b@example.com": `{"type":"impersonated_service_account","source_credentials":` + cloud.KeyFile +
			impersonate("b@example.com") + `}`,
	} {
		got, err := logInWith(t, cloud, credentials)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}

	nameless := federatedFile(t, cloud.URL, cloudtest.WebIdentityToken, "")
	_, err := logInWith(t, cloud, nameless)
	assert.ErrorContains(t, err, "set GOOGLE_MANAGED_KAFKA_AUTH_PRINCIPAL")
	t.Setenv("GOOGLE_MANAGED_KAFKA_AUTH_PRINCIPAL", "federated")
	_, err = logInWith(t, cloud, nameless)
	assert.NoError(t, err)
}

func TestTheMetadataServersAccountLogsIn(t *testing.T) {
	cloud := cloudtest.StartGoogle(t)
	t.Setenv("GCE_METADATA_HOST", strings.TrimPrefix(cloud.URL, "http://"))
	t.Setenv("HOME", t.TempDir()) // It hides gcloud's file, as APPDATA does on Windows.
	t.Setenv("APPDATA", t.TempDir())
	t.Setenv(fileVariable, "")
	mechanism := load(t)
	assert.Zero(t, cloud.Issued(), "loading fetches nothing")
	for range 2 {
		got, err := cloudtest.LogIn(t, mechanism, cloud.Bearer())
		require.NoError(t, err)
		assert.Equal(t, cloudtest.MachineAccount, got)
	}
	assert.Equal(t, 1, cloud.Issued())
}

func TestTheLossOfGcloudsFileGivesNoOtherIdentity(t *testing.T) {
	cloud := cloudtest.StartGoogle(t)
	cloud.Lifetime = 2 * time.Second
	home := t.TempDir()
	t.Setenv("GCE_METADATA_HOST", strings.TrimPrefix(cloud.URL, "http://"))
	t.Setenv("HOME", home)
	t.Setenv("APPDATA", filepath.Join(home, ".config"))
	t.Setenv(fileVariable, "")
	file := filepath.Join(home, ".config", "gcloud", "application_default_credentials.json")
	require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
	require.NoError(t, os.WriteFile(file, []byte(personsFile(cloud.URL, cloudtest.RefreshToken)), 0o600))
	mechanism := load(t)
	principal, err := cloudtest.LogIn(t, mechanism, cloud.Bearer())
	require.NoError(t, err)
	require.Equal(t, cloudtest.Person, principal)

	require.NoError(t, os.Remove(file)) // `gcloud auth application-default revoke` does this.
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := cloudtest.LogIn(t, mechanism, cloud.Bearer())
		assert.ErrorContains(c, err, "another identity")
	}, 20*time.Second, 50*time.Millisecond)
	assert.Equal(t, 1, cloud.Issued())
}

func TestASessionRenewsAcrossTokens(t *testing.T) {
	cloud := cloudtest.StartGoogle(t)
	cloud.Lifetime = 3 * time.Second
	cloudtest.SetFile(t, fileVariable, cloud.KeyFile)
	firstExpiry := time.Now().Add(cloud.Lifetime)
	require.NoError(t, cloudtest.Dial(t, load(t), cloud.Bearer(), 0).AskUntil(t, cloudtest.ServiceAccount, func() bool {
		return cloud.Issued() >= 3 && time.Now().After(firstExpiry)
	}))
}

func TestAFailureIsExplainedWithoutItsSecret(t *testing.T) {
	cloud := cloudtest.StartGoogle(t)
	redirect := httptest.NewServer(http.RedirectHandler(cloud.URL+"/token", http.StatusTemporaryRedirect))
	defer redirect.Close()
	for credentials, want := range map[string]string{
		personsFile(cloud.URL, "hunter2"):                 "answered with status 400",
		federatedFile(t, cloud.URL, "hunter2", ""):        "answered with status 400",
		personsFile(redirect.URL, cloudtest.RefreshToken): "answered with status 307",
		`{"type":"hunter2"}`:                              "has no credentials",
		"\ufeff" + cloud.KeyFile:                          "byte order mark",
	} {
		_, err := logInWith(t, cloud, credentials)
		require.ErrorIs(t, err, linkerr.CredentialsUnavailable)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.False(t, linkerr.IsRetriable(err))
	}
	t.Setenv(fileVariable, cloud.KeyFile) // The key stands where its path should.
	_, err := cloudtest.LogIn(t, load(t), cloud.Bearer())
	require.ErrorContains(t, err, "cannot be read")
	assert.NotContains(t, err.Error(), "PRIVATE KEY")
}

func TestAnOutageIsRetried(t *testing.T) {
	cloud := cloudtest.StartGoogle(t)
	failures := make(chan int, 2)
	failures <- http.StatusServiceUnavailable
	failures <- http.StatusTooManyRequests
	target, err := url.Parse(cloud.URL)
	require.NoError(t, err)
	flaky := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case status := <-failures:
			w.WriteHeader(status)
		default:
			httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
		}
	}))
	defer flaky.Close()
	_, err = logInWith(t, cloud, personsFile(flaky.URL, cloudtest.RefreshToken))
	assert.NoError(t, err)
	assert.Empty(t, failures)
}

func TestAnAccessTokenThatABrokerQuotesIsNotShown(t *testing.T) {
	cloudtest.SetFile(t, fileVariable, cloudtest.StartGoogle(t).KeyFile)
	for _, asChallenge := range []bool{false, true} {
		_, err := cloudtest.LogIn(
			t,
			load(t),
			cloudtest.Quoting("OAUTHBEARER", asChallenge, func(message string) string {
				decoded, _ := base64.RawURLEncoding.DecodeString(
					strings.TrimRight(strings.Split(message, ".")[2], "\x01"),
				)
				return "no account has " + string(decoded)
			}),
		)
		assert.ErrorContains(t, err, "no account has <token>")
		assert.ErrorContains(t, err, "Managed Kafka Client")
	}
}

func TestSettingsThatAreRefused(t *testing.T) {
	_, err := config.Read(strings.NewReader(settings), google.Option(), config.WithoutProviders())
	assert.ErrorContains(t, err, "no secret of this machine")
	_, err = config.Read(strings.NewReader(strings.Replace(settings, "OAuthBearerLogin", "Other", 1)), google.Option())
	assert.ErrorContains(t, err, "needs the login module")
}
