package sasl

import (
	"time"

	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// layer holds a conversation until the login is done, and passes bytes through after it.
type layer struct {
	transport.Layer
	wake         func()
	open         func() saslsession.Session
	server       bool
	failureDelay time.Duration

	talk     *conversation // nil before the first Prepare, and after the login
	loggedIn bool
	now      time.Time

	login     transport.Login
	principal string
	expiry    time.Time
}

func (l *layer) Prepare(now time.Time) (bool, error) {
	l.now = now
	if l.loggedIn {
		return true, nil
	}
	if l.talk == nil {
		l.talk = newConversation(l.Layer, l.open(), l.wake, l.failureDelay)
	}
	done, err := l.talk.advance(now)
	last := &l.talk.turn
	l.login = last.Login
	if done {
		l.talk.end()
		l.loggedIn, l.principal, l.expiry, l.talk = true, last.Principal, last.Expiry, nil
	}
	return done, err
}

func (l *layer) Read(p []byte) (int, error) {
	if !l.loggedIn {
		return 0, transport.ErrWouldBlock
	}
	n, err := l.Layer.Read(p)
	if n > 0 && l.server && !l.expiry.IsZero() && !l.now.Before(l.expiry) {
		return 0, linkerr.Errorf(linkerr.SessionExpired, "the client sent a request after its session had ended")
	}
	return n, err
}

func (l *layer) Write(p []byte) (int, error) {
	if !l.loggedIn {
		return 0, transport.ErrWouldBlock
	}
	return l.Layer.Write(p)
}

func (l *layer) Status(want transport.Interest) transport.Status {
	if l.talk != nil {
		return l.talk.status()
	}
	return l.Layer.Status(want)
}

func (*layer) Stage() linkerr.Stage { return linkerr.StageSASL }

func (l *layer) Peer() transport.Peer {
	peer, login := l.Layer.Peer(), l.login
	peer.SASL, peer.Principal = &login, l.principal
	return peer
}

func (l *layer) Close() error {
	if l.talk != nil {
		l.talk.end()
	}
	return l.Layer.Close()
}
