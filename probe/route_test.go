package probe_test

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/probe"
	"github.com/klink/klink/selector"
)

func TestAProxyThatNeverAnswersIsNamed(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	config := klink.Config{Brokers: []string{"broker.test:9093"}}
	config.Via = selector.ProxyURL("socks5://" + silent.Addr().String())
	report := probe.Run(t.Context(), config, probe.Options{Timeout: 100 * time.Millisecond})
	require.ErrorIs(t, report.Failure, linkerr.RouteFailed)
	assert.Contains(t, report.Failure.Hint, silent.Addr().String())
}
