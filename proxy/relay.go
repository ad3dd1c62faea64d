package proxy

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/observe"
	"github.com/klink/klink/selector"
)

// maxAbandoned bounds the pairs whose client has left while their broker's link is still in its set-up.
// Such a client no longer counts against MaxAcceptedLinks.
const maxAbandoned = 1024

// relay is the loop of one selector. It gives each client a link of its own to a broker, on the same selector.
type relay struct {
	*Proxy
	sel *selector.Selector
	// sides has both links of every pair, by id.
	sides map[string]*side
	// sending counts the frames that the selector has not handed back, also those of pairs that have closed.
	sending   int
	abandoned int
	// finishing is set at the end of a drain. The relay then takes no more requests.
	finishing bool
	// busy says that the relay has a client or a frame to send. Other goroutines read it.
	busy atomic.Bool
	// relayed is set by every frame, and cleared by the drain. It shows a client that left between two of its checks.
	relayed atomic.Bool
}

func (r *relay) run(ctx context.Context) error {
	timeout := time.Hour
	for {
		got, err := r.sel.Poll(ctx, timeout)
		if err != nil {
			return err
		}
		for _, ready := range got.Ready {
			r.linkReady(ready.ID)
		}
		r.sendsEnded(got.Sent)
		for _, frame := range got.Receives {
			r.received(frame)
		}
		// Failed sends must lift a mute too, since a muted link does not report its end.
		r.sendsEnded(got.FailedSends)
		for _, ended := range got.Disconnected {
			r.linkEnded(ended)
		}

		busy := len(r.sides) > 0 || r.sending > 0
		if !busy && r.finishing {
			if !r.hasClosingLink() {
				return nil
			}
			timeout = drainTick // No poll reports the end of a link that we have closed.
		}
		if busy != r.busy.Load() {
			r.busy.Store(busy)
		}
		if len(got.Receives) > 0 && !r.relayed.Load() {
			r.relayed.Store(true)
		}
	}
}

// hasClosingLink reports whether a link that we have closed still waits for its peer to close too. Only that shows that
// a broker has read the last records with acks=0, or that a client has read its last reply.
func (r *relay) hasClosingLink() bool {
	return slices.ContainsFunc(r.sel.LinkStats(), func(link observe.LinkStats) bool { return link.Ready })
}

func (r *relay) linkReady(id string) {
	info, _ := r.sel.Info(id)
	r.faults.linkWarnings(info.Peer)
	if s := r.sides[id]; s != nil {
		s.pair.brokerReady()
		return
	}
	if r.finishing {
		_ = r.sel.CloseLink(id) // It may have ended in this poll.
		return
	}
	p, err := newPair(r, id, info.Peer)
	if err != nil {
		_ = r.sel.Fail(id, err) // The next poll reports the link, and linkEnded logs it.
		if errors.Is(err, errUnknownNode) {
			r.monitor.checkSoon()
		}
		return
	}
	r.sides[p.client.id], r.sides[p.broker.id] = &p.client, &p.broker
}

func (r *relay) sendsEnded(sends []selector.Send) {
	r.sending -= len(sends)
	for i := range sends {
		if s := r.sides[sends[i].ID]; s != nil {
			s.unsent -= weight(sends[i].Payload)
			s.pair.throttle()
		}
	}
}

func (r *relay) received(frame selector.Receive) {
	switch s := r.sides[frame.ID]; {
	case s == nil: // An earlier frame of this poll has ended the pair.
	case s == &s.pair.client:
		s.pair.request(frame)
	default:
		s.pair.reply(frame)
	}
}

func (r *relay) linkEnded(ended selector.Disconnect) {
	s := r.sides[ended.ID]
	if s != nil && s == &s.pair.broker {
		s.pair.brokerEnded(ended.Err)
		return
	}
	// Load balancers check a port by connecting and closing, so a bare close is no fault at any stage.
	if !isBrokerLink(ended.ID) && !isOrdinaryEnd(ended.Err) && !r.monitor.heldUp(ended.Err) {
		r.faults.clientFailed(ended.Info.Peer.Remote.Addr(), ended.Err)
	}
	if s != nil {
		s.pair.clientEnded()
	}
}

func isOrdinaryEnd(failure *linkerr.Error) bool {
	return failure.Cause == linkerr.Closed || failure.Cause == linkerr.Idle
}

// finish stops taking requests. Each pair closes once its requests have their replies, and then run returns.
func (r *relay) finish() {
	r.finishing = true
	for _, s := range r.sides {
		s.pair.throttle()
		s.pair.closeIfFinished()
	}
}
