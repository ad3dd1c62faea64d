package sim

import (
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/internal/kafkawire"
	"github.com/klink/klink/observe"
	"github.com/klink/klink/selector/internal/sim/simnet"
)

// Broker makes the server act as Kafka does: it reads a request only after it has answered the previous one. The
// client mixes long polls with records that get no reply, and twice stops calling Poll for a while. The server must
// read every request within a session, and the link must stay open.
func (s *Simulator) Broker(seed uint64) Outcome {
	var sessionBegan time.Time
	shortSessions := func(random *rand.Rand) scenario {
		client, server := baseOptions(), baseOptions()
		client.MaxQueuedSends, client.IdleTimeout = 1000, -1
		server.OneFramePerPoll, server.IdleTimeout = true, -1
		server.Trace.Ready = func(observe.Event) { sessionBegan = time.Now() }
		server.Trace.Renewed = server.Trace.Ready
		return scenario{
			conditions:   simnet.Conditions{Window: 1 << 20, LargestPiece: 512, Latency: 400 * time.Microsecond},
			largestFrame: 2048, sessionLifetime: pick(random, 2*time.Second, longSession),
			clientOptions: client, serverOptions: server,
		}
	}
	return s.simulate(seed, shortSessions, func(r *run) {
		l := r.addLink(Stack{tls: r.oneIn(2), sasl: true}, false)
		r.servers[0].handle = func(request []byte) {
			must(time.Since(sessionBegan) < r.sessionLifetime,
				"%s takes a request after the end of its session", l.server)
			r.answer(l.server, request)
		}
		r.client.schedule(l.connect)
		r.net.RunUntil(time.Second)
		const bursts, sessions = 12, 4
		someTime := func() time.Duration { return time.Duration(r.rand.Int64N(int64(sessions * r.sessionLifetime))) }
		for range bursts {
			r.net.After(someTime(), func() { r.client.schedule(func() { r.sendBurst(l.client) }) })
		}
		for range 2 {
			pause := pick(r.rand, r.sessionLifetime/2, 2*r.sessionLifetime)
			// Each pause in polling starts just after a burst, so it often falls within a renewal
			// (re-authentication).
			r.net.After(someTime(), func() {
				r.client.schedule(func() { r.sendBurst(l.client) })
				r.net.After(r.randomDelay(2*time.Millisecond), func() {
					r.client.schedule(func() { r.client.host.Sleep(pause) })
				})
			})
		}
		r.net.RunUntil(100 * r.sessionLifetime)
		must(l.client.open() && l.server.open(), "the link has ended")
		l.checkSettled()
	})
}

// sendBurst sends a fetch, and records with acks=0 or acks=all behind it.
func (r *run) sendBurst(e *end) {
	wait := pick(r.rand, 0, r.sessionLifetime/2, 2*r.sessionLifetime)
	requests := []kmsg.Request{&kmsg.FetchRequest{Version: 12, MaxWaitMillis: int32(wait.Milliseconds())}}
	for range r.rand.IntN(6) {
		requests = append(requests, &kmsg.ProduceRequest{Version: 9, Acks: pick[int16](r.rand, 0, 0, -1)})
	}
	for _, request := range requests {
		payload := kmsg.NewRequestFormatter().AppendRequest(nil, request, int32(len(e.sends)))[framing.HeaderSize:]
		e.sent(payload, e.app.selector.Send(e.id, payload))
	}
}

// answer mutes the link until its reply is due.
func (r *run) answer(e *end, request []byte) {
	if kind, wait, _ := kafkawire.Classify(request); kind != kafkawire.Unanswered {
		e.mute()
		r.net.After(wait, func() {
			e.app.schedule(func() {
				e.backlog++
				e.unmute()
			})
		})
	}
}
