package hostport_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/hostport"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
)

func TestAnAddressIsAHostAndAPort(t *testing.T) {
	leaktest.Check(t)
	for addr, want := range map[string]string{
		"broker-1:65535": "broker-1", "10.0.0.1:65535": "10.0.0.1", "[::1]:65535": "::1",
	} {
		host, port, err := hostport.Split(addr)
		require.NoError(t, err)
		assert.Equal(t, want, host)
		assert.Equal(t, uint16(65535), port)
		assert.Equal(t, want, hostport.Host(addr))
	}
	assert.Equal(t, "no-port", hostport.Host("no-port"))
}

func TestABadAddressIsRefusedWithoutItsPassword(t *testing.T) {
	leaktest.Check(t)
	for _, addr := range []string{
		"", "broker", "broker:", ":9092", "broker:0", "broker:65536", "broker:-1", "broker:kafka", "::1:9092",
		" broker:9092", "SSL://broker:9092", "alice:hunter2@broker:9092", "hunter2@broker:9092",
	} {
		_, _, err := hostport.Split(addr)
		require.ErrorIs(t, err, linkerr.Config, addr)
		assert.NotContains(t, fmt.Sprintf("%+v %#v", err, err), "hunter2")
	}
}
