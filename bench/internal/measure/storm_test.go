//go:build linux

package measure

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/bench/internal/client"
)

func TestAPingCountsByWhenItWasSent(t *testing.T) {
	at := func(nanos int64) time.Time { return time.Unix(0, nanos) }
	storm := client.Span{Begin: at(100), End: at(200)}
	pings := []ping{{at(10), 4}, {at(20), 6}, {at(110), 7}, {at(120), 9}, {at(190), 500}, {at(210), 900}}
	seen, err := latenciesOf(pings, storm)
	require.NoError(t, err)
	assert.Equal(t, latencies{quietMedian: 5, stormMedian: 9, longestStall: 500, duration: 100}, seen)

	_, err = latenciesOf(pings[:4], storm)
	assert.Error(t, err, "the longest stall never came back")
}
