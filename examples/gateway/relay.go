package main

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/klink/klink/selector"
)

// relay gives each client that has logged in a link of its own to the broker.
//
// Like Kafka, it takes one request at a time from a client: a link is muted when a frame arrives, and the
// client's stays so until the reply has gone out. A pair thus has one frame on its way, and a slow side
// stalls the other through TCP. And since a muted link takes no renewal, none overtakes a reply.
//
// Mute, Unmute and CloseAfterFlush fail only for a link that has ended, which Disconnected tells us too.
type relay struct {
	sel        *selector.Selector
	brokerAddr string
	log        *slog.Logger
	pairs      map[string]*pair // under both ids
}

// pair is the two links of one client.
type pair struct {
	client, broker string
	owesReply      bool
	renewals       int // as last logged
}

var errUnaskedReply = errors.New("the broker sent a frame that answers no request")

func (r *relay) run(ctx context.Context) error {
	for {
		got, err := r.sel.Poll(ctx, time.Hour)
		if err != nil {
			return err
		}
		for _, ready := range got.Ready {
			r.open(ready.ID)
		}
		for _, sent := range got.Sent {
			r.resume(sent.ID)
		}
		for _, frame := range got.Receives {
			r.forward(frame)
		}
		// A link that has failed hands over its last frames, and then its end, only if it is not muted.
		for _, failed := range got.FailedSends {
			r.resume(failed.ID)
		}
		for _, ended := range got.Disconnected {
			r.log.Info("closed", "link", ended.ID, "user", ended.Info.Peer.Principal, "cause", ended.Err.Cause, "err", ended.Err)
			if p := r.pairs[ended.ID]; p != nil {
				r.close(p)
			}
		}
	}
}

func (r *relay) open(id string) {
	if r.pairs[id] != nil {
		return // It is a link to the broker.
	}
	info, _ := r.sel.Info(id)
	r.log.Info("logged in", "link", id, "user", info.Peer.Principal, "mechanism", info.Peer.SASL.Mechanism, "from", info.Peer.Addr)
	p := &pair{client: id, broker: id + "/broker"}
	r.pairs[p.client], r.pairs[p.broker] = p, p
	if err := r.sel.Connect(p.broker, r.brokerAddr); err != nil {
		r.drop(p, err)
	}
}

// forward passes a frame on without a copy. A request that comes before the broker's link is up waits for it.
func (r *relay) forward(frame selector.Receive) {
	p := r.pairs[frame.ID]
	if p == nil {
		return
	}
	_ = r.sel.Mute(frame.ID)
	var err error
	switch {
	case frame.ID == p.client:
		r.logRenewal(p)
		p.owesReply = getsReply(frame.Payload)
		err = r.sel.Forward(p.broker, frame)
	case p.owesReply:
		err = r.sel.Forward(p.client, frame)
	default:
		err = errUnaskedReply
	}
	if err != nil {
		r.drop(p, err)
	}
}

// resume follows the end of a send on the link id.
func (r *relay) resume(id string) {
	p := r.pairs[id]
	if p == nil {
		return
	}
	if id == p.client {
		p.owesReply = false
		_ = r.sel.Unmute(p.broker)
	}
	if !p.owesReply {
		_ = r.sel.Unmute(p.client)
	}
}

func (r *relay) logRenewal(p *pair) {
	if info, _ := r.sel.Info(p.client); info.Peer.SASL.Renewals > p.renewals {
		p.renewals = info.Peer.SASL.Renewals
		r.log.Info("renewed", "link", p.client, "user", info.Peer.Principal, "renewals", p.renewals)
	}
}

func (r *relay) drop(p *pair, reason error) {
	r.log.Warn("dropped", "link", p.client, "err", reason)
	r.close(p)
}

func (r *relay) close(p *pair) {
	for _, id := range []string{p.client, p.broker} {
		_ = r.sel.CloseAfterFlush(id)
		delete(r.pairs, id)
	}
}
