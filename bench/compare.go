//go:build unix

package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"text/tabwriter"
)

// cell is one peer on one workload. The ratio is the peer's CPU per frame divided by ours.
type cell struct {
	workload, peer      string
	ourNanos, peerNanos float64
	ratio               spread
}

// spread is a median between its quartiles.
type spread struct {
	low, median, high float64
}

func spreadOf(values []float64) spread {
	sorted, last := slices.Sorted(slices.Values(values)), len(values)-1
	return spread{low: sorted[last/4], median: (sorted[last/2] + sorted[(last+1)/2]) / 2, high: sorted[last-last/4]}
}

func compare(workloads []workload, rounds int) ([]cell, error) {
	server, err := startEchoServer()
	if err != nil {
		return nil, err
	}
	defer server.Close()
	var cells []cell
	for _, w := range workloads {
		nanos, err := measure(server, w, rounds)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", w.Name, err)
		}
		for _, peer := range peers {
			ratios := make([]float64, rounds)
			for i := range ratios {
				ratios[i] = nanos[peer][i] / nanos[ours][i]
			}
			cells = append(cells, cell{w.Name, peer, spreadOf(nanos[ours]).median, spreadOf(nanos[peer]).median, spreadOf(ratios)})
		}
	}
	return cells, nil
}

// measure returns each client's CPU per frame, round by round.
func measure(server *echoServer, w workload, rounds int) (map[string][]float64, error) {
	var clients []*process
	for _, name := range append([]string{ours}, peers...) {
		p, err := startClient(assignment{Client: name, Addr: server.Addr().String(), CA: server.ca.PEM(), Workload: w})
		if err != nil {
			return nil, err
		}
		defer p.stop()
		// The first round has the handshakes in it, and fills the buffers.
		if _, err := p.runRound(); err != nil {
			return nil, err
		}
		clients = append(clients, p)
	}
	nanos := map[string][]float64{}
	for range rounds {
		rand.Shuffle(len(clients), func(i, j int) { clients[i], clients[j] = clients[j], clients[i] })
		for _, p := range clients {
			cpu, err := p.runRound()
			if err != nil {
				return nil, err
			}
			nanos[p.name] = append(nanos[p.name], float64(cpu)/float64(w.framesPerRound()))
		}
	}
	return nanos, nil
}

func printTable(to io.Writer, cells []cell) error {
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	lines := "workload\tpeer\tklink µs/frame\tpeer µs/frame\tpeer ÷ klink (quartiles)\n"
	for _, c := range cells {
		lines += fmt.Sprintf("%s\t%s\t%.2f\t%.2f\t%.2f (%.2f–%.2f)\n",
			c.workload, c.peer, c.ourNanos/1e3, c.peerNanos/1e3, c.ratio.median, c.ratio.low, c.ratio.high)
	}
	if _, err := io.WriteString(table, lines); err != nil {
		return err
	}
	return table.Flush()
}
