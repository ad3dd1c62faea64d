package sim

import (
	"math/rand/v2"
	"time"

	"github.com/klink/klink/selector"
	"github.com/klink/klink/selector/internal/sim/simnet"
)

// scenario holds the settings of one run. Each kind of fault is off in most runs, so that the frequent kinds do not
// hide the rare ones.
type scenario struct {
	conditions                   simnet.Conditions
	clientOptions, serverOptions selector.Options
	largestFrame                 int
	// moreServers is how many selectors the server's group has after the first.
	moreServers int
	// posts makes the applications act on their links through Post.
	posts bool

	tls12, mutualTLS, noTickets, scram bool
	sessionLifetime, renewAfter        time.Duration

	stalls, resets, mutes, closes, refusals bool
	// slowWork delays lookups, TLS callbacks, mechanisms and the applications themselves.
	slowWork bool
	// tinyBudget sets a small MemoryBudget, and makes the applications retain payloads.
	tinyBudget bool
	// shortTimeouts sets timeouts that run out while faults are being injected.
	shortTimeouts bool
	// oneSetUp lets the client have one set-up in progress for each address, so that links wait in its queue.
	oneSetUp bool
	// smallSteps makes every selector act as if its layers held too much memory.
	smallSteps bool
	// loginTime is how long the server takes to check a PLAIN password. It checks one at a time.
	loginTime time.Duration
}

// longSession is longer than settledAt. It is also the longest session whose renewal time has no jitter. The seed
// does not control that jitter, so a longer session would make runs unrepeatable.
const longSession = 20 * time.Second

func baseOptions() selector.Options {
	return selector.Options{
		SetupTimeout: longTimeout, IdleTimeout: longTimeout,
		CloseTimeout: longTimeout, FrameTimeout: longTimeout, MaxQueuedSends: 1,
	}
}

func randomScenario(random *rand.Rand) scenario {
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	s := scenario{
		tls12: oneIn(4), mutualTLS: oneIn(12), scram: oneIn(3),
		stalls: oneIn(3), resets: oneIn(4), mutes: oneIn(3), closes: oneIn(3), refusals: oneIn(8),
		slowWork: oneIn(4), tinyBudget: oneIn(4), shortTimeouts: oneIn(5), oneSetUp: oneIn(3), smallSteps: oneIn(5),
	}
	s.moreServers, s.posts = pick(random, 0, 0, 1, 2), oneIn(3)
	// The frame size is proportional to the piece size, so that no run needs many steps.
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
	o := baseOptions()
	o.MaxQueuedSends, o.OneFramePerPoll = pick(random, 1, 3, 16), random.IntN(4) == 0
	if s.tinyBudget {
		o.MemoryBudget = 1 + simnet.Skewed(random, 2*s.largestFrame)
	}
	if s.shortTimeouts {
		for _, timeout := range []*time.Duration{&o.SetupTimeout, &o.IdleTimeout, &o.CloseTimeout, &o.FrameTimeout} {
			*timeout = pick(random, time.Millisecond, 100*time.Millisecond, time.Second, longTimeout)
		}
		o.MaxPendingLinks = pick(random, 0, 0, 1)
	}
	return o
}

// mayOutliveSession reports whether a request may legitimately reach the server after the end of its session.
func (s scenario) mayOutliveSession() bool {
	shortSession := s.sessionLifetime > 0 && s.sessionLifetime < longSession
	return shortSession && (s.stalls || s.mutes || s.slowWork || s.tinyBudget)
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
