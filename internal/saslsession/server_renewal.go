package saslsession

import (
	"encoding/binary"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/internal/kafkawire"
	"github.com/klink/klink/linkerr"
)

// KeySize is how many bytes of a request [OpensRenewal] needs: the API key.
const KeySize = 2

// OpensRenewal reports whether a request that starts with key begins a renewal, on a link that has logged in.
func OpensRenewal(key []byte) bool {
	return len(key) == KeySize && binary.BigEndian.Uint16(key) == handshakeKey
}

// refuseRenewal returns the action that refuses a renewal, and true. It returns false if the renewal may go ahead.
func (s *Server) refuseRenewal(req *kafkawire.Request, mechanism string, now time.Time) (Action, bool) {
	// Each renewal costs as much as a login, so we limit their rate, as Kafka does.
	tooSoon := !s.renewalBegan.IsZero() && now.Sub(s.renewalBegan) < renewalSpacing
	switch {
	case s.expiry.IsZero() || tooSoon && now.Before(s.expiry):
		refusal := s.resume()
		refusal.Send = req.Reply(&kmsg.SASLHandshakeResponse{ErrorCode: illegalState})
		return refusal, true
	case tooSoon:
		return Action{Err: linkerr.Errorf(linkerr.SessionExpired,
			"the session has ended, and its renewal came too soon after the last")}, true
	case req.Version == 0 || mechanism != s.login.Mechanism:
		refusal := protocolError("the client asked to renew its %s session by %.40q with SaslHandshake v%d",
			s.login.Mechanism, mechanism, req.Version)
		return s.delayed(refusal, now), true
	default:
		return Action{}, false
	}
}
