//go:build linux

package measure

import (
	"github.com/klink/klink/bench/internal/client"
	"github.com/klink/klink/bench/internal/echo"
	"github.com/klink/klink/bench/internal/report"
	"github.com/klink/klink/bench/internal/worker"
	"github.com/klink/klink/bench/internal/workload"
)

const (
	smallFrame = 128
	largeFrame = 64 << 10
)

// idleLinkTarget is the most that a link may hold after a small frame, in bytes.
const idleLinkTarget = 6.5 * 1024

// memoryTargets are the most that klink may hold, as a share of what a peer does.
var memoryTargets = map[client.Name]float64{client.PlainGo: 0.5, client.Nbio: 1}

// Memory compares what an idle link holds, after a small frame and then after a large one. Other work on the machine
// hardly affects that, so one round is enough.
func (p Plan) Memory() (rows []report.Row, err error) {
	ours, err := p.memoryPerLink(client.Klink, p.ManyLinks, smallFrame, largeFrame)
	if err != nil {
		return nil, err
	}
	limit := report.Samples{Name: "limit", Values: []float64{idleLinkTarget}}
	rows = append(rows, cost("after 128 B", ours[0], limit, report.BytesPerLink, 1))
	for _, peer := range p.Peers {
		target, compared := memoryTargets[peer]
		if !compared {
			continue
		}
		theirs, err := p.memoryPerLink(peer, p.ManyLinks, smallFrame, largeFrame)
		if err != nil {
			return nil, err
		}
		rows = append(rows,
			cost("after 128 B", ours[0], theirs[0], report.BytesPerLink, target),
			cost("after 64 KiB", ours[1], theirs[1], report.BytesPerLink, target))
	}
	return rows, nil
}

// memoryPerLink returns a sample after each size of frame.
func (p Plan) memoryPerLink(name client.Name, links int, frameSizes ...int) (samples []report.Samples, err error) {
	server, err := echo.Start(p.Identity, nil)
	if err != nil {
		return nil, err
	}
	defer server.Close()
	job := worker.Job{Client: name, Server: server.Endpoint, Workload: workload.Workload{InFlight: 1}, IdleLinks: links}
	process, err := worker.Start(job)
	if err != nil {
		return nil, err
	}
	defer process.Stop()
	for _, size := range frameSizes {
		held, err := process.MemoryPerLink(size)
		if err != nil {
			return nil, err
		}
		samples = append(samples, report.Samples{Name: string(name), Values: []float64{held}})
	}
	return samples, nil
}
