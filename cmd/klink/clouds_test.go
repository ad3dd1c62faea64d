package main

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/testkit/cloudtest"
	"github.com/klink/klink/klinktest"
)

func TestCloudScripts(t *testing.T) {
	amazon, google := cloudtest.StartAWS(t), cloudtest.StartGoogle(t)
	variables := cloudtest.Environment()
	variables["AWS_ENDPOINT_URL_STS"], variables["GORACE"] = amazon.STSURL, "atexit_sleep_ms=0"
	variables["KEY_ID"], variables["SECRET"] = cloudtest.AccessKeyID, cloudtest.SecretAccessKey
	files := map[string]string{
		"iam.properties":    settingsIn(t, "services.md", "IAMClientCallbackHandler"),
		"bearer.properties": settingsIn(t, "services.md", "IAMOAuthBearerLoginCallbackHandler"),
		"google.properties": settingsIn(t, "services.md", "GcpLoginCallbackHandler"),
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
