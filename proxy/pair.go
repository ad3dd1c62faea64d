package proxy

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"strings"
	"time"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/proxy/internal/wire"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
)

const (
	// maxUnsent is how many bytes may wait for one link before the other link is muted. TCP then pushes back on its
	// peer.
	maxUnsent = 256 << 10
	// frameOverhead is what a queued frame costs beside its payload.
	frameOverhead = 128
	// maxAwaited is how many requests of one client may await their replies before the client is muted.
	maxAwaited = 1024

	brokerSuffix = "/broker"
)

// pair is a client's link and its link to a broker.
//
// It ignores the errors of Send, Forward, Mute, Unmute, Fail and CloseAfterFlush. They fail only for a link that has
// ended, and the current poll reports that link in Disconnected.
type pair struct {
	relay          *relay
	client, broker side
	// awaited has the requests that have no reply yet, the oldest first. A reply does not name its API or version.
	awaited []awaitedReply
	// rawTokens is set after a SaslHandshake v0, whose SASL tokens are frames without a header.
	rawTokens bool
	// answered is set by the broker's first reply.
	answered bool
	// sentWithoutAcks is set by the first request that gets no reply.
	sentWithoutAcks bool

	identity *identity
	node     int32
	// host is the name or address by which this client reached the proxy, and remote is the client's own.
	host   string
	remote netip.Addr
	dial
}

// side is one link of a pair.
type side struct {
	pair *pair
	id   string
	// unsent is the weight of the frames that wait to go out on this link.
	unsent int
	muted  bool
}

type awaitedReply struct {
	request wire.Request
	// local is the reply if the proxy gives it itself. It waits here for the replies ahead of it.
	local []byte
}

func weight(payload []byte) int { return len(payload) + frameOverhead }

func isBrokerLink(id string) bool { return strings.HasSuffix(id, brokerSuffix) }

func newPair(r *relay, id string, client transport.Peer) (p *pair, err error) {
	p = &pair{relay: r, remote: client.Remote.Addr(), host: client.Local.Addr().Unmap().WithZone("").String()}
	p.client, p.broker = side{pair: p, id: id}, side{pair: p, id: id + brokerSuffix}
	if client.TLS != nil && hostName.MatchString(client.TLS.ServerName) {
		p.host = client.TLS.ServerName
	}
	if p.identity, err = r.identities.of(client.Principal); err != nil {
		return nil, err
	}
	p.node, err = r.directory.nodeFor(client)
	return p, err
}

// request takes a frame from the client.
func (p *pair) request(frame selector.Receive) {
	if p.rawTokens && isRawToken(frame.Payload) {
		p.toBroker(frame)
		return
	}
	request, err := wire.ReadRequest(frame.Payload)
	if err != nil {
		p.refuse(linkerr.Protocol, err, "check that the client is a Kafka client, with the security of this listener")
		return
	}
	p.rawTokens = p.relay.passThrough && wire.StartsRawTokens(request)
	if local := p.localReply(request); local != nil {
		p.awaited = append(p.awaited, awaitedReply{local: local})
		p.sendLocalReplies()
		p.throttle()
		return
	}
	if err := p.relay.apis.Check(request); err != nil {
		p.refuse(linkerr.Aborted, err, "the client sent a request that the proxy's ApiVersions reply does not offer")
		return
	}
	if request.HasReply {
		p.awaited = append(p.awaited, awaitedReply{request: request})
	} else {
		p.sentWithoutAcks = true
	}
	p.toBroker(frame)
}

// isRawToken reports whether a frame cannot be a request: Kafka has no key above 255, and no version above 31.
// No SASL token starts like a request, and a broker executes no frame for which this is true.
func isRawToken(frame []byte) bool {
	return len(frame) < 4 || frame[0] != 0 || frame[2] != 0 || frame[3] > 31
}

// localReply returns the reply to a request that must not reach the broker, or nil.
func (p *pair) localReply(request wire.Request) []byte {
	if reply := p.relay.apis.TooNew(request); reply != nil || p.relay.passThrough {
		return reply
	}
	// The broker's link has the proxy's login, which a client may not replace.
	return wire.RefuseSASL(request)
}

// reply takes a frame from the broker.
func (p *pair) reply(frame selector.Receive) {
	switch {
	case p.sentWithoutAcks && !p.isAwaited(frame.Payload):
		return // Azure Event Hubs answers a Produce with acks=0, which no client expects.
	case len(p.awaited) > 0:
	case p.rawTokens:
		p.forward(&p.client, frame)
		return
	default:
		p.brokerBrokeProtocol(errors.New("the broker sent a frame that answers no request"))
		return
	}
	rewritten, err := p.relay.apis.Rewrite(p.awaited[0].request, frame.Payload, p.advertise)
	switch {
	case err != nil:
		p.brokerBrokeProtocol(err)
		return
	case rewritten != nil:
		p.send(&p.client, rewritten)
	default:
		p.forward(&p.client, frame)
	}
	if !p.answered {
		p.answered = true
		p.relay.faults.brokerAnswered(p.link())
	}
	p.dropOldest()
	p.sendLocalReplies()
	p.throttle()
	p.closeIfFinished()
}

// isAwaited reports whether a reply has the correlation id of the oldest request.
func (p *pair) isAwaited(reply []byte) bool {
	return len(p.awaited) > 0 && len(reply) >= 4 &&
		int32(binary.BigEndian.Uint32(reply)) == p.awaited[0].request.CorrelationID
}

func (p *pair) advertise(endpoints []wire.Endpoint, complete bool) {
	p.relay.directory.advertise(endpoints, complete, p.host, time.Now())
}

func (p *pair) sendLocalReplies() {
	for len(p.awaited) > 0 && p.awaited[0].local != nil {
		p.send(&p.client, p.awaited[0].local)
		p.dropOldest()
	}
}

// dropOldest keeps the slice's memory when it empties, so that one request at a time allocates nothing.
func (p *pair) dropOldest() {
	if len(p.awaited) == 1 {
		p.awaited = p.awaited[:0]
	} else {
		p.awaited = p.awaited[1:]
	}
}

func (p *pair) forward(to *side, frame selector.Receive) {
	p.queued(to, frame.Payload, p.relay.sel.Forward(to.id, frame))
}

func (p *pair) send(to *side, payload []byte) {
	p.queued(to, payload, p.relay.sel.Send(to.id, payload))
}

func (p *pair) queued(to *side, payload []byte, err error) {
	if err == nil {
		to.unsent += weight(payload)
		p.relay.sending++
		p.throttle()
	}
}

// throttle mutes a link while its frames would have to wait. A client that does not read is muted too, as on Kafka.
func (p *pair) throttle() {
	clientIsSlow := p.client.unsent >= maxUnsent
	brokerIsSlow := p.broker.unsent+p.heldWeight >= maxUnsent || len(p.awaited) >= maxAwaited
	p.broker.setMuted(clientIsSlow && p.ready)
	p.client.setMuted(clientIsSlow || brokerIsSlow || p.relay.finishing)
}

func (s *side) setMuted(muted bool) {
	switch sel := s.pair.relay.sel; {
	case muted && !s.muted:
		_ = sel.Mute(s.id)
	case !muted && s.muted:
		_ = sel.Unmute(s.id)
	}
	s.muted = muted
}

// refuse ends a pair for its client's request. The requests before that one still reach the broker.
func (p *pair) refuse(cause linkerr.Cause, reason error, hint string) {
	failure := linkerr.New(cause, reason).At("", linkerr.StageData)
	failure.Hint = hint
	p.relay.faults.clientFailed(p.remote, failure)
	_ = p.relay.sel.Fail(p.client.id, failure)
	p.clientEnded()
}

func (p *pair) brokerBrokeProtocol(reason error) {
	failure := linkerr.New(linkerr.Protocol, reason).At(p.addr, linkerr.StageData)
	p.relay.faults.brokerFailed(p.link(), failure)
	_ = p.relay.sel.Fail(p.broker.id, failure)
	p.close()
}

func (p *pair) closeIfFinished() {
	if !p.relay.finishing || len(p.awaited) > 0 || len(p.held) > 0 {
		return
	}
	if p.client.unsent == 0 {
		// CloseAfterFlush would wait for the client's own close, which an idle client may never send.
		_ = p.relay.sel.CloseLink(p.client.id)
	}
	p.close()
}

// close ends both links, each after the frames that it has been given.
func (p *pair) close() {
	p.releaseHeld()
	for _, s := range []*side{&p.client, &p.broker} {
		if p.relay.sides[s.id] != nil {
			_ = p.relay.sel.CloseAfterFlush(s.id)
			delete(p.relay.sides, s.id)
		}
	}
}
