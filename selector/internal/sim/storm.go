package sim

import (
	"time"

	"github.com/klink/klink/selector/internal/sim/simnet"
)

// Storm runs one seed: a few links under random traffic and trouble, then a calm in which all that is unharmed
// must arrive, then the wait for every link's end.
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
			r.net.RunUntil(r.moment(longestStorm))
			return
		}
		r.settle()
	})
}

func (r *run) settle() {
	r.net.RunUntil(calm)
	for _, l := range r.links {
		l.checkCalm()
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

// moment returns a time below limit: as often within a set-up, which takes milliseconds, as after it.
func (r *run) moment(limit time.Duration) time.Duration {
	if r.oneIn(2) {
		limit = min(limit, 5*time.Millisecond)
	}
	return time.Duration(r.rand.Int64N(int64(limit) >> r.rand.IntN(4)))
}

func (r *run) planLink(l *link) {
	start := r.moment(longestDelay) * time.Duration(r.rand.IntN(2))
	r.net.After(start, func() { r.client.order(l.connect) })
	// Trouble is most telling while bytes are on their way, so it gathers around the bursts.
	for range 1 + r.rand.IntN(4) {
		burst := start + r.moment(longestStorm)
		for _, e := range []*end{l.client, l.server} {
			if !r.oneIn(4) {
				frames := 1 + simnet.Skewed(r.rand, 8)
				r.net.After(burst, func() { e.order(func() { e.backlog += frames }) })
			}
			if trouble := r.chooseTrouble(e); trouble != nil {
				r.net.After(burst+r.moment(2*time.Millisecond)*time.Duration(r.rand.IntN(2)), trouble)
			}
		}
	}
}

// chooseTrouble returns something to befall e, or nil.
func (r *run) chooseTrouble(e *end) func() {
	lasting := r.moment(longestDelay)
	switch kind := r.rand.IntN(12); {
	case kind < 4 && r.stalls:
		return func() { e.stall(lasting) }
	case kind >= 4 && kind < 8 && r.mutes:
		return func() {
			e.order(e.mute)
			r.net.After(lasting, func() { e.order(e.unmute) })
		}
	case kind == 8 && r.resets:
		return e.link.sever(pick(r.rand, (*simnet.Conn).Reset, (*simnet.Conn).Cut))
	case kind == 9 && r.closes:
		closeOrFail := pick(r.rand, e.closeNow, e.fail)
		return func() { e.order(closeOrFail) }
	case kind == 10 && r.closes:
		return func() { e.order(e.closeAfterFlush) }
	case kind == 11 && r.slowWork:
		return func() {
			a := e.app
			a.order(func() { a.host.Sleep(lasting / 8) })
		}
	default:
		return nil
	}
}
