package proxy

import (
	"encoding/binary"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

// networkException is Kafka's error code for a link that was lost before its reply.
const networkException = 13

// dial is the state of a pair until its broker's link is ready.
//
// The first request starts the dial, so that a health check of the port costs the cluster no login.
type dial struct {
	// addr is the broker's address. It is empty before the first request.
	addr string
	// untried has the addresses that a bootstrapping client can fall back on. A client of one broker has none.
	untried []string
	// held has the requests that wait for the link. None has been sent, so they can go to another address.
	held       []selector.Receive
	heldWeight int
	// abandoned is set while the link is being set up for a client that has left.
	abandoned bool
	ready     bool
}

func (p *pair) link() brokerLink { return brokerLink{addr: p.addr, principal: p.identity.principal} }

func (p *pair) toBroker(frame selector.Receive) {
	if p.ready {
		p.forward(&p.broker, frame)
		return
	}
	frame.Retain()
	p.held, p.heldWeight = append(p.held, frame), p.heldWeight+weight(frame.Payload)
	p.throttle()
	if p.addr != "" {
		return
	}
	if p.node == anyBroker {
		p.untried = p.relay.monitor.bootstrapAddrs()
	} else if addr := p.relay.directory.addrOf(p.node); addr != "" {
		p.untried = []string{addr}
	}
	p.dialNext()
}

// dialNext closes the pair if no address is left.
func (p *pair) dialNext() {
	for len(p.untried) > 0 {
		p.addr, p.untried = p.untried[0], p.untried[1:]
		err := p.relay.sel.Connect(p.broker.id, p.addr, p.identity.options...)
		if err == nil {
			return
		}
		p.relay.faults.brokerFailed(p.link(), linkerr.From(err, linkerr.Config))
	}
	p.giveUp()
}

// giveUp closes a pair that has got no link to a broker. A client's ApiVersions request first gets an error that may be
// retried: franz-go takes a bare close there for a mistake in its TLS settings, and does not try another broker.
// Version 0 gets the bare close, since klink's own client takes any error in that version as final.
func (p *pair) giveUp() {
	if len(p.awaited) > 0 && !p.abandoned {
		if request := p.awaited[0].request; request.Key == kmsg.ApiVersions.Int16() && request.Version > 0 {
			reply := kmsg.NewPtrApiVersionsResponse()
			reply.Version, reply.ErrorCode = request.Version, networkException
			p.send(&p.client, reply.AppendTo(binary.BigEndian.AppendUint32(nil, uint32(request.CorrelationID))))
		}
	}
	p.close()
}

func (p *pair) brokerReady() {
	if err := p.relay.identities.checkLending(); err != nil {
		p.relay.faults.warn("refused a client", err)
		p.close()
		return
	}
	p.ready, p.untried, p.heldWeight = true, nil, 0
	for _, frame := range p.held {
		p.forward(&p.broker, frame)
	}
	if p.abandoned {
		p.close()
		return
	}
	p.releaseHeld()
	p.closeIfFinished()
}

func (p *pair) releaseHeld() {
	for _, frame := range p.held {
		frame.Release()
	}
	if p.abandoned {
		p.relay.abandoned--
	}
	p.held, p.heldWeight, p.abandoned = nil, 0, false
}

func (p *pair) brokerEnded(failure *linkerr.Error) {
	if !p.ready || !isOrdinaryEnd(failure) {
		p.relay.faults.brokerFailed(p.link(), failure)
	}
	switch {
	case p.ready:
		p.close()
	// Every broker would refuse the same credentials, and each refusal may count toward a locked account.
	case errors.Is(failure, linkerr.BadCredentials):
		p.giveUp()
	default:
		p.dialNext()
	}
}

// clientEnded passes the close on after the client's last whole frame, which may be a Produce with acks=0.
func (p *pair) clientEnded() {
	switch {
	case len(p.held) == 0:
		p.close()
	case p.relay.abandoned == maxAbandoned:
		p.relay.faults.warn("dropped requests", errors.New("too many clients have left before their broker answered"))
		p.close()
	default:
		delete(p.relay.sides, p.client.id)
		p.abandoned = true
		p.relay.abandoned++
	}
}
