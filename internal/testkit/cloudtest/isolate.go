// Package cloudtest keeps tests away from real clouds, and has loopback mocks of Amazon's and Google's services.
// The mocks share no code with the logins that they check.
package cloudtest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	// isolated is set in an environment that is already isolated. Isolate leaves that environment alone, because a
	// parent test may have added the addresses of its mocks.
	isolated = "KLINK_TEST_CLOUDS_ISOLATED"
	// nowhere is a loopback address on which nothing can listen.
	nowhere = "127.0.0.1:0"
)

// Environment returns the variables under which no SDK finds credentials, a cloud or a metadata address.
func Environment() map[string]string {
	missing := filepath.Join(os.TempDir(), "klink-test-no-such-directory", "credentials")
	return map[string]string{
		isolated: "true",

		"AWS_EC2_METADATA_DISABLED":         "true",
		"AWS_EC2_METADATA_SERVICE_ENDPOINT": "http://" + nowhere,
		"AWS_CONFIG_FILE":                   missing,
		"AWS_SHARED_CREDENTIALS_FILE":       missing,
		// AWS_ENDPOINT_URL is not enough: the SDK makes the clients of its chain before it reads that variable.
		"AWS_ENDPOINT_URL_STS":      "http://" + nowhere,
		"AWS_ENDPOINT_URL_SSO":      "http://" + nowhere,
		"AWS_ENDPOINT_URL_SSO_OIDC": "http://" + nowhere,
		"AWS_ENDPOINT_URL_SIGNIN":   "http://" + nowhere,

		"GOOGLE_APPLICATION_CREDENTIALS": missing,
		"GCE_METADATA_HOST":              nowhere,
	}
}

// Isolate replaces the clouds' variables of this process with [Environment]. Call it first in the TestMain of any
// package that could run an SDK's default chain.
func Isolate() {
	if os.Getenv(isolated) != "" {
		return
	}
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if prefix, _, _ := strings.Cut(strings.ToUpper(name), "_"); prefix == "AWS" || prefix == "GOOGLE" {
			must(os.Unsetenv(name))
		}
	}
	for name, value := range Environment() {
		must(os.Setenv(name, value))
	}
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// SetFile writes a file, and sets an environment variable to its path until the test ends. It returns the path.
func SetFile(t *testing.T, variable, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	t.Setenv(variable, path)
	return path
}
