package selector_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/selector"
	"github.com/klink/klink/selector/internal/sim"
)

// defaultSeeds is enough to reach every event that TestSimulation looks for. `make test-all` runs thousands.
const defaultSeeds = 150

var (
	firstSeed = flag.Uint64("sim.first", 0, "the simulation's first seed")
	seedCount = flag.Uint64("sim.seeds", defaultSeeds, "how many seeds the simulation runs")
	traceTail = flag.Int("sim.trace", 40, "how many lines of its trace a failed simulation prints")
)

func newSimulator(t *testing.T) *sim.Simulator {
	return sim.New(t, sim.Seam{
		New: selector.NewOn, NewGroup: selector.NewGroupOn,
		SetDial: (*selector.Selector).SetDial, Listen: (*selector.Group).ListenOn,
		SetSetupLimits: (*selector.Selector).SetSetupLimits, SetSmallStepsAt: (*selector.Selector).SetSmallStepsAt,
		HeldByLayers: (*selector.Selector).HeldByLayers, SetCloseWait: (*selector.Selector).SetCloseWait,
	})
}

func requireContractsKept(t *testing.T, outcome sim.Outcome, which string) {
	t.Helper()
	if outcome.Err == nil {
		return
	}
	var tail strings.Builder
	for _, entry := range outcome.Trace[max(0, len(outcome.Trace)-*traceTail):] {
		fmt.Fprintln(&tail, entry)
	}
	t.Fatalf("%v\n\n%s\n\n%s\n%s", outcome.Err, outcome.Setting, &tail, which)
}

func runSeed(t *testing.T, simulator *sim.Simulator, seed uint64) sim.Outcome {
	t.Helper()
	replay := fmt.Sprintf("replay: go test -race ./selector -run 'TestSimulation$' "+
		"-sim.first=%d -sim.seeds=1 -sim.trace=1000", seed)
	// The simulation cannot see a loop that touches no socket.
	defer time.AfterFunc(3*time.Minute, func() { panic("a seed does not end; " + replay) }).Stop()
	defer func() {
		if t.Failed() { // A data race ends the test from within the run.
			t.Log(replay)
		}
	}()
	outcome := simulator.Storm(seed)
	requireContractsKept(t, outcome, fmt.Sprint("seed ", seed))
	return outcome
}

func TestSimulation(t *testing.T) {
	simulator := newSimulator(t)
	for i := range *seedCount {
		runSeed(t, simulator, *firstSeed+i)
	}
	t.Log(simulator.Seen)
	if *seedCount < defaultSeeds {
		return
	}
	for _, event := range []string{
		"ready over PLAINTEXT", "ready over SSL", "ready over SASL_PLAINTEXT", "ready over SASL_SSL",
		"complete deliveries",
		"renewals", "resumptions", "retained payloads", "failed sends", "closed", "timeout", "idle", "bad-credentials",
		"queued dials", "aborted", "posted functions", "links handed over",
	} {
		assert.Positive(t, simulator.Seen[event], "the seeds never came to %q", event)
	}
}

func TestSimulationRepeatsItsTrace(t *testing.T) {
	// A replay has keys of its own, and has not run the seeds before.
	forwards, backwards := newSimulator(t), newSimulator(t)
	outcomes := make([]sim.Outcome, max(*seedCount/20, 2))
	for i := range outcomes {
		outcomes[i].Trace = slices.Clone(runSeed(t, forwards, *firstSeed+uint64(i)).Trace)
	}
	assert.NotEqual(t, outcomes[0].Trace, outcomes[1].Trace)
	for i, first := range slices.Backward(outcomes) {
		seed := *firstSeed + uint64(i)
		require.Equal(t, first.Trace, runSeed(t, backwards, seed).Trace, "seed %d", seed)
	}
}

func TestSimulationOfABrokerTakesNoRequestAfterItsSession(t *testing.T) {
	simulator := newSimulator(t)
	for i := range *seedCount / 5 {
		requireContractsKept(t, simulator.Broker(*firstSeed+i), fmt.Sprint("seed ", *firstSeed+i))
	}
}

func TestEveryLinkOfABurstGetsReady(t *testing.T) {
	requireContractsKept(t, newSimulator(t).Burst(sim.Stacks[len(sim.Stacks)-1]), "the burst")
}

func TestPeersThatStallInsideLargeFramesDelayNoOther(t *testing.T) {
	simulator := newSimulator(t)
	for _, stack := range []sim.Stack{sim.Stacks[0], sim.Stacks[len(sim.Stacks)-1]} {
		for _, selectors := range []int{1, 3} {
			requireContractsKept(t, simulator.Stall(stack, selectors), fmt.Sprint(stack, " on ", selectors))
		}
	}
}

func TestACutAtEveryByteOfTheSetUpEndsEachSideOnce(t *testing.T) {
	for _, stack := range sim.Stacks {
		t.Run(stack.String(), func(t *testing.T) {
			simulator := newSimulator(t)
			for _, toServer := range []bool{true, false} {
				offset := 0
				for ; ; offset++ {
					// Alternate between the two ways to cut, since each offset costs a handshake.
					cut := sim.Cut{ToServer: toServer, Offset: offset, Reset: offset%2 == 1}
					outcome, reached := simulator.Cut(stack, cut)
					requireContractsKept(t, outcome, fmt.Sprintf("%+v", cut))
					if !reached {
						break
					}
				}
				assert.Positive(t, offset)
				t.Logf("%d offsets, to the server: %v", offset, toServer)
			}
		})
	}
}
