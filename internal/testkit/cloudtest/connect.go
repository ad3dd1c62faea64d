package cloudtest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
)

// Connect opens a link to addr, which lasts until the test ends or for a minute. The peer must answer a request with
// its correlation id and then the principal.
func Connect(t *testing.T, config klink.Config, addr string) Link {
	dialer, err := klink.NewDialer(config)
	require.NoError(t, err)
	conn, err := dialer.DialContext(t.Context(), "tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return Link{conn}
}
