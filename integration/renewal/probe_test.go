//go:build unix

package renewal

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/integration/broker"
)

func TestTheProbeCommandRenews(t *testing.T) {
	s := newSite(t, kafka.Get(t), probeListener)
	command := exec.CommandContext(s.ctx, "go", "run", "./cmd/klink", "probe", "-F", s.path("client.properties"),
		"--renew", "--timeout", testTimeout.String())
	command.Dir = "../.."
	output, err := command.CombinedOutput()
	require.NoError(t, err, string(output))
	assert.Contains(t, string(output), "the session lasts "+lifetime.String())
	assert.Contains(t, string(output), "the session was renewed on the same link")
	// A slow run may come due again, so there is no exact count of renewals.
	counts, err := s.broker.AwaitCounts(s.ctx, s.listener, func(c broker.Counts) bool {
		return c.Renewals > s.before.Renewals
	})
	require.NoError(t, err)
	counts = counts.Since(s.before)
	assert.Equal(t, broker.Counts{Connections: 1, Logins: 1, Renewals: counts.Renewals}, counts)
}
