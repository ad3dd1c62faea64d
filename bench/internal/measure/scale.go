//go:build linux

package measure

import (
	"fmt"

	"github.com/klink/klink/bench/internal/client"
	"github.com/klink/klink/bench/internal/report"
	"github.com/klink/klink/bench/internal/worker"
	"github.com/klink/klink/bench/internal/workload"
)

// flat is the most that a cost may grow with the number of links.
const flat = 1.1

// Scale compares klink at many links with klink at few.
func (p Plan) Scale() (rows []report.Row, err error) {
	for _, measure := range []func() (report.Row, error){
		p.idleLinksCost,
		func() (report.Row, error) { return p.busyLinksCost(client.Klink, flat) },
		// The kernel's own sockets outgrow the CPU's caches too, and the floor shows by how much.
		func() (report.Row, error) { return p.busyLinksCost(client.Floor, 0) },
		p.memoryGrowth,
	} {
		row, err := measure()
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func (p Plan) idleLinksCost() (report.Row, error) {
	alone := worker.Job{Client: client.Klink, Workload: spreadOver(10, p.ManyLinks)}
	crowded := alone
	crowded.IdleLinks = p.ManyLinks
	crowdedLabel := fmt.Sprintf("klink+%d-idle", p.ManyLinks)
	samples, err := p.race(2*p.Rounds, entrant{crowdedLabel, crowded}, entrant{"klink", alone})
	if err != nil {
		return report.Row{}, err
	}
	return cost("10 busy links", samples[0], samples[1], report.NanosPerFrame, flat), nil
}

func (p Plan) busyLinksCost(name client.Name, target float64) (report.Row, error) {
	at := func(links int) entrant {
		return entrant{labelAt(name, links), worker.Job{Client: name, Workload: spreadOver(links, 2*p.ManyLinks)}}
	}
	samples, err := p.race(p.Rounds, at(p.ManyLinks), at(p.fewLinks()))
	if err != nil {
		return report.Row{}, err
	}
	return cost("all links busy", samples[0], samples[1], report.NanosPerFrame, target), nil
}

func (p Plan) memoryGrowth() (report.Row, error) {
	var sides []report.Samples
	for _, links := range []int{p.ManyLinks, p.fewLinks()} {
		samples, err := p.memoryPerLink(client.Klink, links, smallFrame)
		if err != nil {
			return report.Row{}, err
		}
		sides = append(sides, report.Samples{Name: labelAt(client.Klink, links), Values: samples[0].Values})
	}
	return cost("memory per link", sides[0], sides[1], report.BytesPerLink, flat), nil
}

// spreadOver returns a workload with the given number of small frames in a round, and one in flight on each link.
func spreadOver(links, frames int) workload.Workload {
	return workload.Workload{Name: "scale", Links: links, FrameSize: smallFrame, InFlight: 1, Repeats: frames / links}
}

func labelAt(name client.Name, links int) string { return fmt.Sprintf("%s@%d", name, links) }
