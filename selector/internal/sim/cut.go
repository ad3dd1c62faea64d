package sim

import (
	"math/rand/v2"

	"github.com/klink/klink/selector/internal/sim/simnet"
)

// Cut is where and how a connection is cut.
type Cut struct {
	// ToServer chooses the direction. Offset is how many bytes arrive in that direction before the cut.
	ToServer bool
	Offset   int
	// Reset ends the connection with a reset instead of an EOF.
	Reset bool
}

// Cut sets up one link, sends a frame in each direction, and cuts the connection at the given offset. If the stream
// is too short for that offset, reached is false, and the link must have worked. All runs of one stack are identical
// up to the cut.
func (s *Simulator) Cut(stack Stack, cut Cut) (outcome Outcome, reached bool) {
	quiet := func(*rand.Rand) scenario {
		return scenario{
			conditions: simnet.Conditions{Window: 64 << 10}, largestFrame: 64, sessionLifetime: longSession,
			// Keep the set-up short, because every byte of it needs another run with its own handshake.
			scram: !stack.tls, noTickets: true,
			clientOptions: baseOptions(), serverOptions: baseOptions(),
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
		r.client.schedule(l.connect)
		r.net.RunUntil(settledAt)
		if reached = l.severed; !reached {
			l.checkSettled()
			return
		}
		for _, e := range []*end{l.client, l.server} {
			must(e.failure != nil, "%s has had no Disconnected", e)
			must(e.failure.Retriable, "%s is told not to retry after a cut: %v", e, e.failure)
			must(e.app.host.Open() == 0 || e.app != r.client && e.app.host.Open() == r.listeners,
				"%s keeps its socket", e)
		}
	})
	return outcome, reached
}
