package saslsession

import (
	"encoding/binary"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/internal/kafkawire"
	"github.com/klink/klink/linkerr"
)

// KeySize is how much of a request [OpensRenewal] needs.
const KeySize = 2

// OpensRenewal reports whether a request that starts with key, on a link with a session, is the session's.
func OpensRenewal(key []byte) bool {
	return len(key) == KeySize && binary.BigEndian.Uint16(key) == handshakeKey
}

func (s *Server) refuseRenewal(req *kafkawire.Request, mechanism string, now time.Time) (refusal Turn, refused bool) {
	// Each renewal costs us a login's work, so they must be spaced, as Kafka demands too.
	tooSoon := !s.renewalBegan.IsZero() && now.Sub(s.renewalBegan) < renewalSpacing
	switch {
	case s.expiry.IsZero() || tooSoon && now.Before(s.expiry):
		refusal = s.resume()
		refusal.Send = req.Reply(&kmsg.SASLHandshakeResponse{ErrorCode: illegalState})
		return refusal, true
	case tooSoon:
		return Turn{Err: linkerr.Errorf(linkerr.SessionExpired, "the session has ended, and its renewal came too soon after the last")}, true
	case req.Version == 0 || mechanism != s.login.Mechanism:
		return s.delayed(broken("the client asked to renew its %s session by %.40q with SaslHandshake v%d", s.login.Mechanism, mechanism, req.Version), now), true
	default:
		return Turn{}, false
	}
}
