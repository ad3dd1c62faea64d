//go:build linux

package measure

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/klink/klink/bench/internal/client"
	"github.com/klink/klink/bench/internal/kafka"
	"github.com/klink/klink/bench/internal/report"
	"github.com/klink/klink/bench/internal/worker"
	"github.com/klink/klink/integration/broker"
)

const (
	reconnectTarget  = 3.5
	levelTarget      = 1
	dialerTarget     = 0.97
	rpcTarget        = 1
	requestsPerRound = 8 << 10
	linksPerRound    = 20
	recordsPerRound  = 32 << 10
	// brokerWarmUp is the number of rounds that do not count, because the broker's JVM is still compiling.
	brokerWarmUp  = 3
	brokerTimeout = 10 * time.Minute
)

// Reconnect compares the CPU that it takes to open a link to a real broker. It measures a client's later links, and
// also the first link of a new client in a warm process. Package kafka says what is counted.
func (p Plan) Reconnect() (rows []report.Row, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), brokerTimeout)
	defer cancel()
	b, target, err := kafka.StartBroker(ctx)
	if err != nil {
		return nil, err
	}
	defer b.Stop() //nolint:errcheck // A failure to clean up the broker does not affect the results.
	clients := []kafka.Client{kafka.Selector, kafka.Dialer, kafka.Franz, kafka.Sarama, kafka.TunedSarama}
	job := kafka.Job{Target: target, Links: linksPerRound}
	later, err := p.raceAtBroker("reconnect", job, p.Rounds, clients, cpuPerLink)
	if err != nil {
		return nil, err
	}
	first, err := p.raceAtBroker("first-login", kafka.Job{Target: target, Links: 1}, p.Rounds, clients, cpuOfFirstLink)
	if err != nil {
		return nil, err
	}
	counts, err := b.Counts(ctx, broker.SASLSSL)
	if err != nil {
		return nil, err
	}
	want := len(clients) * (brokerWarmUp + p.Rounds) * (linksPerRound + 1)
	if counts.Connections != want || counts.Logins != want {
		return nil, fmt.Errorf("the clients were to open %d links, and the broker counts %+v", want, counts)
	}
	add := func(what string, samples map[kafka.Client]report.Samples, ours, peer kafka.Client, target float64) {
		c := report.Comparison{
			Workload: what, Client: samples[ours], Peer: samples[peer],
			Unit: report.Nanos, Direction: report.Saving, Target: target,
		}
		rows = append(rows, c.Row())
	}
	for _, peer := range []kafka.Client{kafka.Franz, kafka.Sarama} {
		add("reconnect", later, kafka.Selector, peer, reconnectTarget)
		add("reconnect", later, kafka.Dialer, peer, 0)
		add("first login", first, kafka.Selector, peer, levelTarget)
		add("first login", first, kafka.Dialer, peer, 0)
	}
	add("reconnect", later, kafka.Selector, kafka.TunedSarama, levelTarget)
	add("reconnect", later, kafka.Dialer, kafka.TunedSarama, 0)
	return rows, nil
}

func cpuPerLink(process *worker.Process, job kafka.Job) (time.Duration, error) {
	cpu, err := process.Round()
	return cpu / time.Duration(job.Links), err
}

func cpuOfFirstLink(process *worker.Process, job kafka.Job) (time.Duration, error) {
	if err := process.Replace(job); err != nil {
		return 0, err
	}
	return process.Round()
}

// Dialer compares how long franz-go takes to produce the same records through klink's dialer, and with its own TLS and
// SASL. The ratio of those times is also the ratio of the throughputs, inverted.
func (p Plan) Dialer() ([]report.Row, error) {
	ctx, cancel := context.WithTimeout(context.Background(), brokerTimeout)
	defer cancel()
	b, target, err := kafka.StartBroker(ctx)
	if err != nil {
		return nil, err
	}
	defer b.Stop() //nolint:errcheck // A failure to clean up the broker does not affect the results.
	job, clients := kafka.Job{Target: target, Records: recordsPerRound}, []kafka.Client{kafka.Dialer, kafka.Franz}
	elapsed := func(process *worker.Process, _ kafka.Job) (time.Duration, error) { return process.TimeRound() }
	// The difference is far smaller than the noise of one round, so run more rounds.
	samples, err := p.raceAtBroker("produce", job, 3*p.Rounds, clients, elapsed)
	if err != nil {
		return nil, err
	}
	return []report.Row{report.Comparison{
		Workload: "produce 32 MiB", Client: samples[kafka.Dialer], Peer: samples[kafka.Franz],
		Unit: report.Nanos, Direction: report.Saving, Target: dialerTarget,
	}.Row()}, nil
}

// RPC compares the CPU of a request through package rpc with that of one through franz-go's Broker.Request.
func (p Plan) RPC() ([]report.Row, error) {
	ctx, cancel := context.WithTimeout(context.Background(), brokerTimeout)
	defer cancel()
	b, target, err := kafka.StartBroker(ctx)
	if err != nil {
		return nil, err
	}
	defer b.Stop() //nolint:errcheck // A failure to clean up the broker does not affect the results.
	job, clients := kafka.Job{Target: target, Requests: requestsPerRound}, []kafka.Client{kafka.RPC, kafka.Franz}
	cpuPerRequest := func(process *worker.Process, job kafka.Job) (time.Duration, error) {
		cpu, err := process.Round()
		return cpu / time.Duration(job.Requests), err
	}
	samples, err := p.raceAtBroker("requests", job, p.Rounds, clients, cpuPerRequest)
	if err != nil {
		return nil, err
	}
	return []report.Row{report.Comparison{
		Workload: "Metadata", Client: samples[kafka.RPC], Peer: samples[kafka.Franz],
		Unit: report.Nanos, Direction: report.Saving, Target: rpcTarget,
	}.Row()}, nil
}

// sampler runs one round, and returns what it cost.
type sampler func(*worker.Process, kafka.Job) (time.Duration, error)

// raceAtBroker runs the same job with each client, interleaved, and returns each client's samples.
func (p Plan) raceAtBroker(
	name string, job kafka.Job, rounds int, clients []kafka.Client, sample sampler,
) (map[kafka.Client]report.Samples, error) {
	processes := map[kafka.Client]*worker.Process{}
	for _, job.Client = range clients {
		process, err := worker.StartKafka(job)
		if err != nil {
			return nil, err
		}
		defer process.Stop()
		processes[job.Client] = process
		isKlink := slices.Contains([]kafka.Client{kafka.Selector, kafka.Dialer, kafka.RPC}, job.Client)
		if isKlink && slices.Contains(p.Profiled, client.Klink) {
			if err := process.Profile(filepath.Join(p.ProfileDir, name+"-"+string(job.Client)+".prof")); err != nil {
				return nil, err
			}
		}
	}
	values, err := interleave(brokerWarmUp+rounds, len(clients), func(i int) (float64, error) {
		job.Client = clients[i]
		spent, err := sample(processes[job.Client], job)
		return float64(spent), err
	})
	samples := map[kafka.Client]report.Samples{}
	for i := range values {
		samples[clients[i]] = report.Samples{Name: string(clients[i]), Values: values[i][brokerWarmUp:]}
	}
	return samples, err
}
