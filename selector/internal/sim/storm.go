package sim

import (
	"time"

	"github.com/klink/klink/selector/internal/sim/simnet"
)

// Storm runs one seed in three phases. First, a few links carry random traffic under random faults. Then the faults
// stop, and every frame on an unharmed link must arrive. Last, every timeout runs out, and every link must end.
func (s *Simulator) Storm(seed uint64) Outcome {
	return s.simulate(seed, randomScenario, func(r *run) {
		stack := pick(r.rand, Stacks...)
		for range pick(r.rand, 1, 1, 2, 2, 3) + r.moreServers {
			if r.oneIn(2) {
				stack = pick(r.rand, Stacks...)
			}
			r.planLink(r.addLink(stack, r.refusals && stack != (Stack{}) && r.oneIn(2)))
		}
		if r.closes && r.oneIn(4) {
			r.net.RunUntil(r.randomDelay(longestStorm))
			return
		}
		r.settle()
	})
}

func (r *run) settle() {
	r.net.RunUntil(settledAt)
	for _, l := range r.links {
		l.checkSettled()
	}
	r.net.RunUntil(allExpired)
	for _, l := range r.links {
		l.client.checkOver()
		l.server.checkOver()
	}
	must(r.client.host.Open() == 0, "the client keeps the socket of a link that is over")
	must(r.servers[0].host.Open() == r.listeners, "the server keeps the socket of a link that is over")
}

func (r *run) oneIn(n int) bool { return r.rand.IntN(n) == 0 }

// randomDelay returns a time below limit. Half the results are under 5 ms, so that they fall within a set-up.
func (r *run) randomDelay(limit time.Duration) time.Duration {
	if r.oneIn(2) {
		limit = min(limit, 5*time.Millisecond)
	}
	return time.Duration(r.rand.Int64N(int64(limit) >> r.rand.IntN(4)))
}

func (r *run) planLink(l *link) {
	start := r.randomDelay(longestDelay) * time.Duration(r.rand.IntN(2))
	r.net.After(start, func() { r.client.schedule(l.connect) })
	// A fault finds the most bugs while bytes are in flight, so faults are scheduled close to the bursts.
	for range 1 + r.rand.IntN(4) {
		burst := start + r.randomDelay(longestStorm)
		for _, e := range []*end{l.client, l.server} {
			if !r.oneIn(4) {
				frames := 1 + simnet.Skewed(r.rand, 8)
				r.net.After(burst, func() { e.schedule(func() { e.backlog += frames }) })
			}
			if fault := r.chooseFault(e); fault != nil {
				r.net.After(burst+r.randomDelay(2*time.Millisecond)*time.Duration(r.rand.IntN(2)), fault)
			}
		}
	}
}

// chooseFault returns a function that injects a random fault at e, or nil.
func (r *run) chooseFault(e *end) func() {
	lasting := r.randomDelay(longestDelay)
	switch kind := r.rand.IntN(12); {
	case kind < 4 && r.stalls:
		return func() { e.stall(lasting) }
	case kind >= 4 && kind < 8 && r.mutes:
		return func() {
			e.schedule(e.mute)
			r.net.After(lasting, func() { e.schedule(e.unmute) })
		}
	case kind == 8 && r.resets:
		return e.link.sever(pick(r.rand, (*simnet.Conn).Reset, (*simnet.Conn).Cut))
	case kind == 9 && r.closes:
		closeOrFail := pick(r.rand, e.closeNow, e.fail)
		return func() { e.schedule(closeOrFail) }
	case kind == 10 && r.closes:
		return func() { e.schedule(e.closeAfterFlush) }
	case kind == 11 && r.slowWork:
		return func() {
			a := e.app
			a.schedule(func() { a.host.Sleep(lasting / 8) })
		}
	default:
		return nil
	}
}
