//go:build linux

// Package measure has the sections of the benchmark, each with its targets.
package measure

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/klink/klink/bench/internal/client"
	"github.com/klink/klink/bench/internal/echo"
	"github.com/klink/klink/bench/internal/report"
	"github.com/klink/klink/bench/internal/worker"
	"github.com/klink/klink/bench/internal/workload"
	"github.com/klink/klink/integration/broker"
)

// Plan is what to measure, and at what size.
type Plan struct {
	Identity  echo.Identity
	Rounds    int
	Workloads []workload.Workload
	Peers     []client.Name
	// ManyLinks is the size of the memory and scale sections. A storm has a tenth as many.
	ManyLinks int
	// Java runs the peer of that name, which first warms up for JavaWarmUp on each workload.
	Java       broker.Java
	JavaWarmUp time.Duration
	// Profiled are the clients that write CPU profiles into ProfileDir.
	Profiled   []client.Name
	ProfileDir string
}

func (p Plan) fewLinks() int { return p.ManyLinks / 10 }

// cost returns a row whose ratio is ours divided by theirs.
func cost(what string, ours, theirs report.Samples, unit report.Unit, target float64) report.Row {
	return report.Comparison{
		Workload: what, Client: ours, Peer: theirs, Unit: unit, Direction: report.Cost, Target: target,
	}.Row()
}

// entrant is one side of a comparison.
type entrant struct {
	label string
	job   worker.Job
}

func entrantsOf(w workload.Workload, clients ...client.Name) []entrant {
	entrants := make([]entrant, len(clients))
	for i, name := range clients {
		entrants[i] = entrant{string(name), worker.Job{Client: name, Workload: w}}
	}
	return entrants
}

// race returns each entrant's CPU per frame in each round. The entrants run one at a time, against the same server.
func (p Plan) race(rounds int, entrants ...entrant) ([]report.Samples, error) {
	// A new server has new ports, so the closed links of the last comparison cannot cause a shortage of local ports.
	server, err := echo.Start(p.Identity, nil)
	if err != nil {
		return nil, err
	}
	defer server.Close()
	processes, samples := make([]*worker.Process, len(entrants)), make([]report.Samples, len(entrants))
	for i, e := range entrants {
		e.job.Server, samples[i].Name = server.Endpoint, e.label
		if processes[i], err = p.start(e.job); err != nil {
			return nil, err
		}
		defer processes[i].Stop()
		if err := p.warmUp(processes[i], e); err != nil {
			return nil, err
		}
	}
	values, err := interleave(rounds, len(entrants), func(i int) (float64, error) {
		cpu, err := processes[i].Round()
		return float64(cpu) / float64(entrants[i].job.Workload.Frames()), err
	})
	for i := range values {
		samples[i].Values = values[i]
	}
	return samples, err
}

func (p Plan) start(job worker.Job) (*worker.Process, error) {
	if job.Client != client.Java {
		return worker.Start(job)
	}
	dir, err := os.MkdirTemp("", "klink-bench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // It holds one source file, which the JVM has read by then.
	words, err := client.JavaCommand(p.Java, dir, job.Server, job.Workload)
	if err != nil {
		return nil, err
	}
	return worker.StartCommand(string(job.Client), words)
}

// warmUp runs rounds that do not count. Two rounds bring the buffers and the heap to their size. Java needs more, for
// its JIT compiler.
func (p Plan) warmUp(process *worker.Process, e entrant) error {
	warm := time.Now()
	if e.job.Client == client.Java {
		warm = warm.Add(p.JavaWarmUp)
	}
	for round := 0; round < 2 || time.Now().Before(warm); round++ {
		if _, err := process.Round(); err != nil {
			return err
		}
	}
	if !slices.Contains(p.Profiled, e.job.Client) {
		return nil
	}
	return process.Profile(filepath.Join(p.ProfileDir, e.job.Workload.Name+"-"+e.label+".prof"))
}

// interleave runs each side once in each round, in a new random order every round. It returns the values by side and
// then by round.
func interleave[T any](rounds, sides int, run func(side int) (T, error)) ([][]T, error) {
	measured := make([][]T, sides)
	for range rounds {
		for _, side := range rand.Perm(sides) {
			value, err := run(side)
			if err != nil {
				return nil, err
			}
			measured[side] = append(measured[side], value)
		}
	}
	return measured, nil
}
