package sasl

import (
	"cmp"
	"context"
	"time"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/hostport"
	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// layer is what the two ends have in common.
type layer struct {
	// What each frame needs comes first, so that it shares few cache lines.
	transport.Layer
	talk     *conversation // nil outside a login or a renewal
	loggedIn bool
	// now is the time of the current visit, for Read and Write.
	now time.Time

	wake    func()
	renewed func(time.Duration, error)
	input   reader
	// mechanismTimeout bounds each call of a mechanism in a renewal. The driver bounds the first login.
	mechanismTimeout time.Duration
	// talkBegan is when the last login or renewal was opened.
	talkBegan time.Time

	login     transport.Login
	principal string
	claims    authenticator.Claims
	expiry    time.Time
}

func newLayer(lower transport.Layer, link transport.Link, mechanismTimeout time.Duration) layer {
	return layer{
		Layer: lower, wake: link.Wake, renewed: link.Renewed, input: reader{lower: lower},
		mechanismTimeout: cmp.Or(max(mechanismTimeout, 0), defaultMechanismTimeout),
	}
}

// describe must wait until the layer below is ready, since only then does it know the TLS state.
func (l *layer) describe(allowCleartext bool) authenticator.Link {
	peer := l.Layer.Peer()
	return authenticator.Link{
		Addr: peer.Addr, Host: hostport.Host(peer.Addr),
		Encrypted: peer.Encrypted, TLS: peer.TLS, AllowCleartext: allowCleartext,
	}
}

func (l *layer) open(session saslsession.Session, frames frameSource, opening saslsession.Turn) {
	l.talk = &conversation{lower: l.Layer, frames: frames, session: session, wake: l.wake, turn: opening}
	if l.talkBegan = l.now; l.loggedIn {
		l.talk.timeout = l.mechanismTimeout
	}
	l.talk.ctx, l.talk.cancel = context.WithCancel(context.Background())
}

// converse advances the conversation, and returns its last turn once it is done.
func (l *layer) converse(now time.Time) (last saslsession.Turn, err error) {
	done, err := l.talk.advance(now)
	turn := l.talk.turn
	l.login = turn.Login
	if !done {
		return saslsession.Turn{}, err
	}
	l.talk.end()
	l.talk, l.loggedIn = nil, true
	l.principal, l.claims, l.expiry = turn.Principal, turn.Claims, turn.Expiry
	return turn, nil
}

func (*layer) Stage() linkerr.Stage { return linkerr.StageSASL }

func (l *layer) Peer() transport.Peer {
	peer, login := l.Layer.Peer(), l.login
	peer.SASL, peer.Principal, peer.Claims = &login, l.principal, l.claims
	return peer
}

func (l *layer) Close() error {
	if l.talk != nil {
		l.talk.end()
	}
	l.input.release()
	return l.Layer.Close()
}
