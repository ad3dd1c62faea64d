package sim

import (
	"math/rand/v2"

	"github.com/klink/klink/selector/internal/sim/simnet"
)

// Cut is where and how a connection is cut.
type Cut struct {
	// ToServer chooses the direction, and Offset is how many of its bytes get through.
	ToServer bool
	Offset   int
	// Reset ends the connection with a reset, in place of the end of the stream.
	Reset bool
}

// Cut runs one link through its set-up and a frame each way, and cuts it. It reports false if the direction has
// no byte at that offset; the link must then have worked. Up to the cut, every run of a stack is the same.
func (s *Simulator) Cut(stack Stack, cut Cut) (outcome Outcome, reached bool) {
	quiet := func(*rand.Rand) scenario {
		return scenario{
			conditions: simnet.Conditions{Window: 64 << 10}, largestFrame: 64, sessionLifetime: longSession,
			// Each byte more costs a handshake.
			scram: !stack.tls, noTickets: true,
			clientOptions: patientOptions(), serverOptions: patientOptions(),
		}
	}
	outcome = s.simulate(0, quiet, func(r *run) {
		l := r.addLink(stack, false)
		l.client.backlog, l.server.backlog = 1, 1
		l.onDial = func(receiver *simnet.Conn) {
			if cut.ToServer {
				receiver = receiver.Peer()
			}
			how := (*simnet.Conn).Cut
			if cut.Reset {
				how = (*simnet.Conn).Reset
			}
			receiver.OnArrival(cut.Offset, l.sever(how))
		}
		r.client.order(l.connect)
		r.net.RunUntil(calm)
		if reached = l.severed; !reached {
			l.checkCalm()
			return
		}
		for _, e := range []*end{l.client, l.server} {
			must(e.failure != nil, "%s has had no Disconnected", e)
			must(e.failure.Retriable, "%s is told not to retry after a cut: %v", e, e.failure)
			must(e.app.host.Open() == 0 || e.app != r.client && e.app.host.Open() == r.listeners, "%s keeps its socket", e)
		}
	})
	return outcome, reached
}
