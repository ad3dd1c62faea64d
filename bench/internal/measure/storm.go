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

// weather is what the established link saw in one round, in nanoseconds.
type weather struct {
	quietMedian, stormMedian, longestStall, duration float64
}

// Storm measures an established link's round trips while its process opens many more.
func (p Plan) Storm() ([]report.Row, error) {
	clients := []client.Name{client.Klink, client.PlainGo}
	rounds, err := inTurns(p.Rounds, len(clients), func(i int) (weather, error) { return p.storm(clients[i]) })
	if err != nil {
		return nil, err
	}
	column := func(name client.Name, suffix string, value func(weather) float64) report.Samples {
		samples := report.Samples{Name: string(name) + suffix}
		for _, seen := range rounds[slices.Index(clients, name)] {
			samples.Values = append(samples.Values, value(seen))
		}
		return samples
	}
	overQuiet := func(name client.Name, target float64) report.Row {
		return cost("median latency",
			column(name, "-storm", func(w weather) float64 { return w.stormMedian }),
			column(name, "-quiet", func(w weather) float64 { return w.quietMedian }), report.Nanos, target)
	}
	overPlainGo := func(what string, target float64, value func(weather) float64) report.Row {
		return cost(what, column(client.Klink, "", value), column(client.PlainGo, "", value), report.Nanos, target)
	}
	return []report.Row{
		overQuiet(client.Klink, stormLatencyTarget),
		overQuiet(client.PlainGo, 0),
		overPlainGo("longest stall", stormStallTarget, func(w weather) float64 { return w.longestStall }),
		// Slow handshakes would be an easy way to a quiet link, so their price is shown.
		overPlainGo("all handshakes", 0, func(w weather) float64 { return w.duration }),
	}, nil
}

// storm runs one round. The established link ends in this process, and the others in one that yields to both.
func (p Plan) storm(name client.Name) (weather, error) {
	process, server, err := worker.StartYieldingServer(p.Identity)
	if err != nil {
		return weather{}, err
	}
	defer process.Stop()
	listener, err := p.Identity.Listen()
	if err != nil {
		return weather{}, err
	}
	var pings []ping
	pinged := make(chan error, 1)
	go func() {
		var err error
		pings, err = pingUntilClosed(listener)
		pinged <- err
	}()
	span, err := worker.RunStorm(client.Storm{Client: name, Established: listener.Addr().String(), Server: server, Links: p.fewLinks(), Calm: calm})
	listener.Close()
	if err := cmp.Or(err, <-pinged); err != nil {
		return weather{}, err
	}
	return weatherOf(pings, span)
}

// weatherOf counts a ping by when it was sent, however late it came back.
func weatherOf(pings []ping, storm client.Span) (weather, error) {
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
		return weather{}, errors.New("the established link did not answer before, during and after the storm")
	}
	return weather{
		quietMedian: report.Median(quiet), stormMedian: report.Median(stormy),
		longestStall: slices.Max(stormy), duration: float64(storm.End.Sub(storm.Begin)),
	}, nil
}
