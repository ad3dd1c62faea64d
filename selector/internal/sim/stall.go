package sim

import (
	"bytes"
	"math/rand/v2"
	"time"

	"github.com/klink/klink/selector/internal/sim/simnet"
)

// Stall makes twelve clients stall in the middle of large frames that exceed the server's memory budget. One more
// client sends such a frame slowly. A frame of 1 MiB must still arrive within 2 s. The server must evict a stalled
// client, and must not evict the slow one.
func (s *Simulator) Stall(stack Stack, selectors int) Outcome {
	const mib, frameTimeout = 1 << 20, 10 * time.Second
	short := func(*rand.Rand) scenario {
		server := baseOptions()
		server.MemoryBudget, server.FrameTimeout = 32*mib, frameTimeout
		return scenario{
			conditions: simnet.Conditions{Window: 256 << 10}, tinyBudget: true, moreServers: selectors - 1,
			clientOptions: baseOptions(), serverOptions: server,
		}
	}
	large := bytes.Repeat(payloads, 6*mib/len(payloads))
	return s.simulate(0, short, func(r *run) {
		// start opens a link that sends payload. From 3 MiB on, the link stalls for the given time after every
		// 32 KiB.
		start := func(payload []byte, stall time.Duration) *link {
			l := r.addLink(stack, false)
			l.onDial = func(client *simnet.Conn) { stallOften(client.Peer(), 3*mib, 32<<10, stall) }
			r.client.schedule(func() {
				l.connect()
				l.client.sent(payload, r.client.selector.Send(l.client.id, payload))
			})
			return l
		}
		slow := start(large, frameTimeout/2)
		r.net.RunUntil(time.Second)
		for range 12 {
			start(large, allExpired)
		}
		for _, a := range r.servers {
			r.net.After(time.Second, func() { a.schedule(func() {}) }) // The counts change when a poll ends.
		}
		r.net.RunUntil(2 * time.Second)
		loop := r.group.Stats().Loop
		must(loop.PausedLinks > 0, "no link waits for memory")
		must(loop.FrameMemory <= r.serverOptions.MemoryBudget+8*mib, "the server holds %d bytes", loop.FrameMemory)

		prompt := start(large[:mib], 0)
		r.net.RunUntil(4 * time.Second)
		must(prompt.server.received == 1, "%s waits for the stalled peers", prompt.server)

		timeouts := r.Seen["timeout"]
		r.net.RunUntil(4 * frameTimeout)
		must(r.Seen["timeout"] > timeouts, "no stalled peer was evicted")
		must(slow.server.open(), "%s was evicted while its peer was sending: %v", slow.server, slow.server.failure)
	})
}

// stallOften holds back the input of receiver at offset, and again after every step.
func stallOften(receiver *simnet.Conn, offset, step int, stall time.Duration) {
	receiver.OnArrival(offset, func() {
		receiver.Stall(stall)
		stallOften(receiver, offset+step, step, stall)
	})
}
