package proxy

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/proxy/internal/wire"
)

func TestABrokerFoundAsTheProxyStopsIsNoFault(t *testing.T) {
	var log strings.Builder
	p, err := Listen(Config{
		Brokers: klink.Config{Brokers: []string{"127.0.0.1:1"}},
		Listen:  "127.0.0.1:0", Logger: slog.New(slog.NewTextHandler(&log, nil)),
	})
	require.NoError(t, err)
	require.NoError(t, p.Close())
	p.directory.advertise([]wire.Endpoint{{ID: 1, Host: "localhost", Port: 1}}, true, "", time.Now())
	assert.Contains(t, log.String(), "found broker")
	assert.NotContains(t, log.String(), "WARN")
}
