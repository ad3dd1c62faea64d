//go:build linux

package measure

import (
	"fmt"

	"github.com/klink/klink/bench/internal/client"
	"github.com/klink/klink/bench/internal/report"
)

// cpuTargets are ratios of CPU per frame. For the floor, the target is the highest allowed ratio of klink to the floor.
// For each other peer, it is the lowest allowed ratio of that peer to klink.
var cpuTargets = map[string]map[client.Name]float64{
	"pingpong":  {client.PlainGo: 1.3, client.TunedGo: 1.15, client.Nbio: 1.0, client.Java: 1.2, client.Floor: 1.12},
	"links":     {client.PlainGo: 1.35, client.TunedGo: 1.3, client.Nbio: 1.05, client.Java: 1.7, client.Floor: 1.15},
	"pipelined": {client.PlainGo: 9, client.TunedGo: 1.2, client.Nbio: 1.0, client.Java: 2, client.Floor: 1.2},
	"bulk":      {client.PlainGo: 1.2, client.TunedGo: 1.3, client.Nbio: 1.2, client.Java: 1.6, client.Floor: 1.25},
}

// CPU compares klink's CPU per frame with each peer's, on each workload.
func (p Plan) CPU() (rows []report.Row, err error) {
	for _, w := range p.Workloads {
		samples, err := p.race(p.Rounds, entrantsOf(w, append([]client.Name{client.Klink}, p.Peers...)...)...)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", w.Name, err)
		}
		for i, peer := range p.Peers {
			direction := report.Saving
			if peer == client.Floor {
				direction = report.Cost
			}
			rows = append(rows, report.Comparison{
				Workload: w.Name, Client: samples[0], Peer: samples[1+i],
				Unit: report.NanosPerFrame, Direction: direction, Target: cpuTargets[w.Name][peer],
			}.Row())
		}
	}
	return rows, nil
}
