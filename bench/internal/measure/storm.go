//go:build linux

package measure

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/klink/klink/bench/internal/client"
	"github.com/klink/klink/bench/internal/report"
	"github.com/klink/klink/bench/internal/worker"
)

const (
	stormLatencyTarget = 1.5
	stormStallTarget   = 1
	calm               = 250 * time.Millisecond
)

// latencies is what the established link saw in one round, in nanoseconds.
type latencies struct {
	quietMedian, stormMedian, longestStall, duration float64
}

// Storm measures an established link's round trips while its process opens many more.
func (p Plan) Storm() ([]report.Row, error) {
	clients := []client.Name{client.Klink, client.PlainGo}
	rounds, err := interleave(p.Rounds, len(clients), func(i int) (latencies, error) { return p.storm(clients[i]) })
	if err != nil {
		return nil, err
	}
	column := func(name client.Name, suffix string, value func(latencies) float64) report.Samples {
		samples := report.Samples{Name: string(name) + suffix}
		for _, seen := range rounds[slices.Index(clients, name)] {
			samples.Values = append(samples.Values, value(seen))
		}
		return samples
	}
	overQuiet := func(name client.Name, target float64) report.Row {
		return cost("median latency",
			column(name, "-storm", func(w latencies) float64 { return w.stormMedian }),
			column(name, "-quiet", func(w latencies) float64 { return w.quietMedian }), report.Nanos, target)
	}
	overPlainGo := func(what string, target float64, value func(latencies) float64) report.Row {
		return cost(what, column(client.Klink, "", value), column(client.PlainGo, "", value), report.Nanos, target)
	}
	return []report.Row{
		overQuiet(client.Klink, stormLatencyTarget),
		overQuiet(client.PlainGo, 0),
		overPlainGo("longest stall", stormStallTarget, func(w latencies) float64 { return w.longestStall }),
		// Slower handshakes would be an easy way to keep the established link fast, so show their total time too.
		overPlainGo("all handshakes", 0, func(w latencies) float64 { return w.duration }),
	}, nil
}

// storm runs one round. This process is the server for the established link. The other links go to a server process of
// idle priority, so that it takes no CPU from the client or from this process.
func (p Plan) storm(name client.Name) (latencies, error) {
	process, server, err := worker.StartYieldingServer(p.Identity)
	if err != nil {
		return latencies{}, err
	}
	defer process.Stop()
	listener, err := p.Identity.Listen()
	if err != nil {
		return latencies{}, err
	}
	var pings []ping
	pinged := make(chan error, 1)
	go func() {
		var err error
		pings, err = pingUntilClosed(listener)
		pinged <- err
	}()
	span, err := worker.RunStorm(client.Storm{
		Client: name, Established: listener.Addr().String(), Server: server, Links: p.fewLinks(), Calm: calm,
	})
	listener.Close()
	if err := cmp.Or(err, <-pinged); err != nil {
		return latencies{}, err
	}
	return latenciesOf(pings, span)
}

// latenciesOf classifies a ping by when it was sent, however late it came back.
func latenciesOf(pings []ping, storm client.Span) (latencies, error) {
	var quiet, stormy []float64
	for _, p := range pings {
		switch {
		case p.sent.Before(storm.Begin):
			quiet = append(quiet, float64(p.roundTrip))
		case p.sent.Before(storm.End):
			stormy = append(stormy, float64(p.roundTrip))
		}
	}
	// Pings come back in order, so one from after the storm shows that none is missing.
	if len(quiet) == 0 || len(stormy) == 0 || len(quiet)+len(stormy) == len(pings) {
		return latencies{}, errors.New("the established link did not answer before, during and after the storm")
	}
	return latencies{
		quietMedian: report.Median(quiet), stormMedian: report.Median(stormy),
		longestStall: slices.Max(stormy), duration: float64(storm.End.Sub(storm.Begin)),
	}, nil
}
