package sim

import (
	"math/rand/v2"
	"time"

	"github.com/klink/klink/selector/internal/sim/simnet"
)

// Burst opens 250 links at once, with the default SetupTimeout of 10 s, to a server that needs 15 s for all their
// logins. Every link must get ready.
func (s *Simulator) Burst(stack Stack) Outcome {
	const links = 250
	busy := func(*rand.Rand) scenario {
		options := baseOptions()
		options.SetupTimeout = 0
		return scenario{
			conditions: simnet.Conditions{Window: 64 << 10}, loginTime: 60 * time.Millisecond,
			clientOptions: options, serverOptions: options,
		}
	}
	return s.simulate(0, busy, func(r *run) {
		for range links {
			r.client.schedule(r.addLink(stack, false).connect)
		}
		r.net.RunUntil(settledAt)
		for _, l := range r.links {
			must(l.client.ready && l.server.ready, "%s is not ready: %v", l.client, l.client.failure)
		}
	})
}
