package sim

import (
	"math/rand/v2"
	"time"

	"github.com/klink/klink/selector"
	"github.com/klink/klink/selector/internal/sim/simnet"
)

// scenario is what stays the same throughout a run. Each kind of trouble is off in most runs, so that the
// frequent kinds do not hide the rare ones.
type scenario struct {
	conditions                   simnet.Conditions
	clientOptions, serverOptions selector.Options
	largestFrame                 int
	// moreServers is how many selectors the server's group has after the first.
	moreServers int
	// posts has calls on a link reach its selector through Post.
	posts bool

	tls12, mutualTLS, noTickets, scram bool
	sessionLifetime, renewAfter        time.Duration

	stalls, resets, mutes, closes, refusals bool
	// slowWork delays lookups, TLS callbacks, mechanisms and the applications themselves.
	slowWork bool
	// tinyBudget also has the applications retain payloads.
	tinyBudget bool
	// hasty has timeouts that run out during the storm.
	hasty bool
	// oneSetUp lets the client have one set-up in progress for each address, so that links wait in its queue.
	oneSetUp bool
	// smallSteps has both selectors act as if their layers held too much memory.
	smallSteps bool
	// loginTime is how long the server takes to check a PLAIN password. It checks one at a time.
	loginTime time.Duration
}

// longSession outlasts the calm. Up to this length, the time of a renewal has no jitter, which no seed could fix.
const longSession = 20 * time.Second

func patientOptions() selector.Options {
	return selector.Options{
		SetupTimeout: patient, IdleTimeout: patient, CloseTimeout: patient, FrameTimeout: patient, MaxQueuedSends: 1,
	}
}

func randomScenario(random *rand.Rand) scenario {
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	s := scenario{
		tls12: oneIn(4), mutualTLS: oneIn(12), scram: oneIn(3),
		stalls: oneIn(3), resets: oneIn(4), mutes: oneIn(3), closes: oneIn(3), refusals: oneIn(8),
		slowWork: oneIn(4), tinyBudget: oneIn(4), hasty: oneIn(5), oneSetUp: oneIn(3), smallSteps: oneIn(5),
	}
	s.moreServers, s.posts = pick(random, 0, 0, 1, 2), oneIn(3)
	// Frames grow with the pieces, which keeps every run short.
	piece := pick(random, 64, 512, 512, 4<<10, 4<<10, 4<<10, 32<<10, 128<<10)
	s.largestFrame = min(4*piece, 160<<10)
	s.conditions = simnet.Conditions{
		LargestPiece: piece, Window: piece / 2 << random.IntN(6), Latency: pick(random, 0, 400*time.Microsecond),
	}
	s.sessionLifetime = pick(random, 0, 2*time.Second, longSession, longSession)
	s.renewAfter = pick(random, 0, time.Microsecond, time.Millisecond, time.Second)
	s.clientOptions, s.serverOptions = s.randomOptions(random), s.randomOptions(random)
	return s
}

func (s scenario) randomOptions(random *rand.Rand) selector.Options {
	o := patientOptions()
	o.MaxQueuedSends, o.OneFramePerPoll = pick(random, 1, 3, 16), random.IntN(4) == 0
	if s.tinyBudget {
		o.MemoryBudget = 1 + simnet.Skewed(random, 2*s.largestFrame)
	}
	if s.hasty {
		for _, timeout := range []*time.Duration{&o.SetupTimeout, &o.IdleTimeout, &o.CloseTimeout, &o.FrameTimeout} {
			*timeout = pick(random, time.Millisecond, 100*time.Millisecond, time.Second, patient)
		}
		o.MaxPendingLinks = pick(random, 0, 0, 1)
	}
	return o
}

// mayOutliveSession reports whether a request may fairly reach the server after the end of its session.
func (s scenario) mayOutliveSession() bool {
	return s.sessionLifetime > 0 && s.sessionLifetime < longSession && (s.stalls || s.mutes || s.slowWork || s.tinyBudget)
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
