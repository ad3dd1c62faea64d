//go:build linux

package measure

import (
	"fmt"
	"net"
	"os"

	"github.com/klink/klink/bench/internal/relay"
	"github.com/klink/klink/bench/internal/report"
	"github.com/klink/klink/bench/internal/worker"
)

const (
	// These are the most that the proxy may cost, as a multiple of what the blind relay does.
	largeFramesTarget = 1.15
	smallFramesTarget = 1
	latencyTarget     = 1.2
	// residentTarget is in bytes, with 1,000 idle clients.
	residentTarget = 40 << 20

	pingsPerRound = 1000
)

// proxyBench is a broker, and the built command.
type proxyBench struct {
	Plan
	program string
	broker  relay.Broker
}

// Proxy compares `klink proxy` with a blind relay, which copies bytes without parsing them. Both take plaintext
// clients, and reach the broker over TLS.
func (p Plan) Proxy() (rows []report.Row, err error) {
	dir, err := os.MkdirTemp("", "klink-bench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // It holds only the built command.
	listener, err := p.Identity.Listen()
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	go relay.ServeBroker(listener)
	b := proxyBench{Plan: p, broker: relay.Broker{Addr: listener.Addr().String(), CA: p.Identity.CA}}
	if b.program, err = worker.BuildCommand(dir); err != nil {
		return nil, err
	}

	ping, idle := relay.SmallProduces, relay.SmallProduces
	ping.Name, ping.Links, ping.Repeats = "added latency", 1, pingsPerRound
	idle.Name, idle.Links = fmt.Sprintf("resident, %d idle clients", p.fewLinks()), p.fewLinks()
	for _, step := range []struct {
		load    relay.Load
		measure func(relay.Load, [2]side) ([]report.Row, error)
	}{
		{relay.LargeProduces, b.cpu(largeFramesTarget)},
		{relay.LargeFetches, b.cpu(largeFramesTarget)},
		{relay.SmallProduces, b.cpu(smallFramesTarget)},
		{ping, b.addedLatency},
		{idle, resident},
	} {
		more, err := b.withSides(step.load, step.measure)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", step.load.Name, err)
		}
		rows = append(rows, more...)
	}
	return rows, nil
}

// side is a relay with its clients. In a pair of sides, the proxy is first and the blind relay second.
type side struct {
	worker.Relay
	clients *relay.Clients
}

// withSides gives each load new processes, so that none has memory left from another.
func (b proxyBench) withSides(
	load relay.Load, measure func(relay.Load, [2]side) ([]report.Row, error),
) ([]report.Row, error) {
	startProxy := func(broker relay.Broker) (worker.Relay, error) { return worker.StartProxy(b.program, broker) }
	var sides [2]side
	for i, start := range []func(relay.Broker) (worker.Relay, error){startProxy, worker.StartBlindRelay} {
		started, err := start(b.broker)
		if err != nil {
			return nil, err
		}
		defer started.Stop()
		clients, err := load.Open(func() (net.Conn, error) { return net.Dial("tcp", started.Addr) })
		if err != nil {
			return nil, err
		}
		defer clients.Close()
		sides[i] = side{started, clients}
	}
	return measure(load, sides)
}

func compare(load relay.Load, sides [2]side, values [][]float64, unit report.Unit, target float64) report.Row {
	ours := report.Samples{Name: sides[0].Name, Values: values[0]}
	theirs := report.Samples{Name: sides[1].Name, Values: values[1]}
	return cost(load.Name, ours, theirs, unit, target)
}

func (b proxyBench) cpu(target float64) func(relay.Load, [2]side) ([]report.Row, error) {
	return func(load relay.Load, sides [2]side) ([]report.Row, error) {
		const warmUp = 2
		values, err := interleave(warmUp+b.Rounds, len(sides), func(i int) (float64, error) {
			cpu, err := sides[i].CPUDuring(func() error {
				_, err := sides[i].clients.Round()
				return err
			})
			return float64(cpu) / float64(load.Links*load.Repeats), err
		})
		if err != nil {
			return nil, err
		}
		values[0], values[1] = values[0][warmUp:], values[1][warmUp:]
		return []report.Row{compare(load, sides, values, report.NanosPerFrame, target)}, nil
	}
}

// addedLatency compares each side's median round trip, minus that of a client with its own TLS link to the broker.
func (b proxyBench) addedLatency(load relay.Load, sides [2]side) ([]report.Row, error) {
	direct, err := load.Open(b.broker.Dial)
	if err != nil {
		return nil, err
	}
	defer direct.Close()
	all := []*relay.Clients{sides[0].clients, sides[1].clients, direct}
	medians, err := interleave(b.Rounds, len(all), func(i int) (float64, error) {
		roundTrips, err := all[i].Round()
		return report.Median(roundTrips), err
	})
	if err != nil {
		return nil, err
	}
	baseline := report.Median(medians[2])
	for round := range b.Rounds {
		medians[0][round] -= baseline
		medians[1][round] -= baseline
	}
	return []report.Row{compare(load, sides, medians, report.NanosPerFrame, latencyTarget)}, nil
}

// resident measures at once after the last link's first reply, so the garbage of the handshakes still counts.
func resident(load relay.Load, sides [2]side) ([]report.Row, error) {
	var values [][]float64
	for _, s := range sides {
		bytes, err := s.Resident()
		if err != nil {
			return nil, err
		}
		values = append(values, []float64{bytes})
	}
	ours := report.Samples{Name: sides[0].Name, Values: values[0]}
	limit := report.Samples{Name: "limit", Values: []float64{residentTarget}}
	return []report.Row{
		compare(load, sides, values, report.Bytes, 0),
		cost(load.Name, ours, limit, report.Bytes, 1),
	}, nil
}
