package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/testkit/cloudtest"
	"github.com/klink/klink/klinktest"
)

// documented returns the block of docs/services.md that has text.
func documented(t *testing.T, text string) string {
	page, err := os.ReadFile("../../docs/services.md")
	require.NoError(t, err)
	for _, block := range regexp.MustCompile("(?s)```properties\r?\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if strings.Contains(block[1], text) {
			return block[1]
		}
	}
	require.FailNow(t, "docs/services.md has no settings with "+text)
	return ""
}

func TestCloudScripts(t *testing.T) {
	amazon, google := cloudtest.StartAWS(t), cloudtest.StartGoogle(t)
	variables := cloudtest.Environment()
	variables["AWS_ENDPOINT_URL_STS"], variables["GORACE"] = amazon.STSURL, "atexit_sleep_ms=0"
	variables["KEY_ID"], variables["SECRET"] = cloudtest.AccessKeyID, cloudtest.SecretAccessKey
	files := map[string]string{
		"iam.properties":    documented(t, "IAMClientCallbackHandler"),
		"bearer.properties": documented(t, "IAMOAuthBearerLoginCallbackHandler"),
		"google.properties": documented(t, "GcpLoginCallbackHandler"),
		"key.json":          google.KeyFile,
	}
	for name, half := range map[string]authenticator.ServerMechanism{
		"IAM": amazon.IAM("127.0.0.1"), "BEARER": amazon.Bearer(), "GOOGLE": google.Bearer(),
	} {
		server, err := klinktest.Start(klinktest.Options{
			OwnMechanisms: []authenticator.ServerMechanism{half}, SessionLifetime: 30 * time.Minute,
		})
		require.NoError(t, err)
		t.Cleanup(func() { server.Close() })
		variables[name] = server.Addr()
		files["ca.pem"] += string(server.CA().PEM())
	}
	testscript.Run(t, testscript.Params{
		Dir:  filepath.Join("testdata", "clouds"),
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Setup: func(env *testscript.Env) error {
			for name, value := range variables {
				env.Setenv(name, value)
			}
			env.Setenv("KAFKA_OPTS", "-Djavax.net.ssl.trustStore=ca.pem")
			for name, content := range files {
				if err := os.WriteFile(filepath.Join(env.WorkDir, name), []byte(content), 0o600); err != nil {
					return err
				}
			}
			return nil
		},
	})
}
