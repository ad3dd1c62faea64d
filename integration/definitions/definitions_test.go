// Package definitions_test checks the proxy's tables against the message definitions in Kafka's own jar.
package definitions_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/integration/broker"
)

// The checks are in proxy/internal/wire/definitions_test.go, because this module cannot import that package.
func TestTheProxyAgreesWithKafkasDefinitions(t *testing.T) {
	const name = "TestKafkasDefinitions"
	test := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-count=1", "-v", "-run", "^"+name+"$")
	test.Dir = "../../proxy/internal/wire"
	test.Env = append(os.Environ(), "KLINK_KAFKA_DEFINITIONS="+broker.MessageDefinitions(t))
	output, err := test.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: "+name+" ", "the test was skipped, or has another name")
}
