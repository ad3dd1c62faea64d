package sasl

import (
	"time"

	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// renewalGap is the least time between an application's reply and the first reply to a renewal, under answerInOrder.
// Kafka's Java client stalls until its request.timeout.ms if it gets both in one read from TLS.
const renewalGap = 20 * time.Millisecond

// server is the server's SASL layer. It accepts a login. If the session expires, it then inspects the start of each
// request. It answers a renewal itself, and passes any other request to the application only while the session is
// valid.
type server struct {
	layer
	listener       *saslsession.Listener
	allowCleartext bool
	answerInOrder  bool
	session        *saslsession.Server

	// watching is set once a session with an expiry has begun. Until then, bytes pass through uninspected.
	watching bool
	in, out  framing.Cursor
	// handedOver is set when Read has just returned requests. It delays a renewal by one Read, so that the application
	// can mute the link first.
	handedOver bool
	// replyHeld is set while the layer below has not accepted all of the application's last Write.
	replyHeld bool
	// due stays at zero unless answerInOrder is set.
	due dueReplies
	// renewFrom is renewalGap after the last reply. It stays zero unless answerInOrder is set.
	renewFrom time.Time
}

func (s *server) Prepare(now time.Time) (bool, error) {
	s.now = now
	if s.session == nil {
		s.session = s.listener.NewServer(s.describe(s.allowCleartext))
		s.open(s.session, &s.input, s.session.Begin())
	}
	if s.conv == nil {
		return true, nil
	}
	renewing := s.loggedIn
	last, err := s.converse(now)
	if renewing {
		last.ReportRenewal(s.renewed, now.Sub(s.convBegan), err)
	}
	s.watching = s.watching || !last.Expiry.IsZero()
	return s.loggedIn, err
}

func (s *server) Read(p []byte) (int, error) {
	switch {
	case !s.loggedIn || s.conv != nil:
		return 0, transport.ErrWouldBlock
	case !s.watching:
		return s.Layer.Read(p)
	}
	defer s.input.ahead.Shrink()
	for !s.hasEnoughInput() {
		if err := s.input.readAhead(); err != nil {
			return 0, err
		}
	}
	if n := s.takeRequests(p); n > 0 {
		s.handedOver = true
		return n, nil
	}
	if s.due.count > 0 {
		return 0, transport.ErrWouldBlock
	}
	if !s.atRenewal() {
		return 0, linkerr.Errorf(linkerr.SessionExpired, "the client sent a request after its session had ended")
	}
	if !s.handedOver && !s.replying() {
		s.open(s.session, &s.input, saslsession.Action{Login: s.login, NotBefore: s.renewFrom})
	}
	s.handedOver = false
	return 0, transport.ErrWouldBlock
}

// hasEnoughInput reports whether enough has been read ahead to tell if the next byte belongs to the application or to a
// renewal.
func (s *server) hasEnoughInput() bool {
	if !s.in.Between() {
		return s.input.holding()
	}
	_, ok := framing.Peek(s.input.ahead.Bytes(), saslsession.KeySize)
	return ok
}

func (s *server) atRenewal() bool {
	key, _ := framing.Peek(s.input.ahead.Bytes(), saslsession.KeySize)
	return s.in.Between() && saslsession.OpensRenewal(key)
}

func (s *server) expired() bool { return !s.expiry.IsZero() && !s.now.Before(s.expiry) }

// takeRequests moves buffered input into p. It stops at a renewal, or at a request that starts after the session has
// expired.
func (s *server) takeRequests(p []byte) int {
	expired := s.expired()
	n := 0
	for n < len(p) && s.hasEnoughInput() && !s.atRenewal() && (!expired || !s.in.Between()) {
		part := p[n : n+copy(p[n:], s.in.Within(s.input.ahead.Bytes()))]
		inPayload := s.in.InPayload()
		if ended := s.in.Advance(part) > 0; inPayload && s.answerInOrder {
			s.due.request(part, ended)
		}
		s.input.ahead.Consume(len(part))
		n += len(part)
	}
	return n
}

// replying reports whether a renewal's reply would split or overtake one of the application's.
func (s *server) replying() bool { return s.replyHeld || !s.out.Between() }

func (s *server) Write(p []byte) (int, error) {
	if !s.loggedIn || s.conv != nil {
		return 0, transport.ErrWouldBlock
	}
	n, err := s.Layer.Write(p)
	if s.watching {
		s.due.replied(s.out.Advance(p[:n]))
		s.replyHeld = n < len(p)
		if s.answerInOrder {
			s.renewFrom = s.now.Add(renewalGap)
		}
	}
	return n, err
}

func (s *server) Status(want transport.Interest) transport.Status {
	status := s.waitsFor(want)
	status.Held += s.input.ahead.Held() + s.input.assembler.Held() + cap(s.due.start)
	return status
}

func (s *server) waitsFor(want transport.Interest) transport.Status {
	if s.conv != nil {
		return s.conv.status(0)
	}
	if !s.watching {
		return s.Layer.Status(want)
	}
	awaitsReplies := s.due.count > 0 && s.in.Between() && s.hasEnoughInput() && (s.atRenewal() || s.expired())
	if awaitsReplies || s.atRenewal() && s.replying() {
		want &^= transport.Read
	}
	status := s.Layer.Status(want)
	status.Input = status.Input || want&transport.Read != 0 && s.hasEnoughInput()
	return status
}
