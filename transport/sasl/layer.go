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

// layer is the part that the client's and the server's layers have in common.
type layer struct {
	// The fields that every Read and Write uses come first, so that they share few cache lines.
	transport.Layer
	conv     *conversation // nil outside a login or a renewal
	loggedIn bool
	// now is the time of the current visit, for Read and Write.
	now time.Time

	wake    func()
	renewed func(time.Duration, error)
	input   reader
	// mechanismTimeout limits each call of a mechanism in a renewal. The channel's driver limits the first login.
	mechanismTimeout time.Duration
	// convBegan is when the last login or renewal was opened.
	convBegan time.Time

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

// describe returns the link as a mechanism sees it. It must not be called until the layer below is ready, because the
// TLS state is unknown before that.
func (l *layer) describe(allowCleartext bool) authenticator.Link {
	peer := l.Layer.Peer()
	return authenticator.Link{
		Addr: peer.Addr, Host: hostport.Host(peer.Addr),
		Encrypted: peer.Encrypted, TLS: peer.TLS, AllowCleartext: allowCleartext,
	}
}

// open starts the conversation of a login or a renewal.
func (l *layer) open(session saslsession.Session, frames frameSource, opening saslsession.Action) {
	l.conv = &conversation{lower: l.Layer, frames: frames, session: session, wake: l.wake, action: opening}
	if l.convBegan = l.now; l.loggedIn {
		l.conv.timeout = l.mechanismTimeout
	}
	l.conv.ctx, l.conv.cancel = context.WithCancel(context.Background())
}

// converse advances the conversation. Once that is done, it returns the last action, and before that a zero Action.
func (l *layer) converse(now time.Time) (last saslsession.Action, err error) {
	done, err := l.conv.advance(now)
	action := l.conv.action
	l.login = action.Login
	if !done {
		return saslsession.Action{}, err
	}
	l.conv.end()
	l.conv, l.loggedIn = nil, true
	l.principal, l.claims, l.expiry = action.Principal, action.Claims, action.Expiry
	return action, nil
}

func (*layer) Stage() linkerr.Stage { return linkerr.StageSASL }

func (l *layer) Peer() transport.Peer {
	peer, login := l.Layer.Peer(), l.login
	peer.SASL, peer.Principal, peer.Claims = &login, l.principal, l.claims
	return peer
}

func (l *layer) Close() error {
	if l.conv != nil {
		l.conv.end()
	}
	l.input.release()
	return l.Layer.Close()
}
