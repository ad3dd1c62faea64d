package saslsession

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/kafkawire"
	"github.com/klink/klink/internal/saslsession/backend"
	"github.com/klink/klink/linkerr"
)

// networkException answers a token that could not be checked. Kafka's clients stop for good at errors 58, 33 and 34,
// and their tables mark this code as retriable.
const networkException = 13

func (s *Server) receiveToken(ctx context.Context, req *kafkawire.Request, now time.Time) Turn {
	var body kmsg.SASLAuthenticateRequest
	if err := req.ReadBody(&body); err != nil {
		return broken("SaslAuthenticate cannot be read: %w", err)
	}
	challenge, turn := s.step(ctx, body.SASLAuthBytes, now)
	response := &kmsg.SASLAuthenticateResponse{SASLAuthBytes: challenge, ErrorMessage: new("")}
	switch {
	case turn.Err != nil:
		response.ErrorCode, *response.ErrorMessage = s.publicError(turn.Err)
	case turn.Done:
		response.SessionLifetimeMillis = s.login.Lifetime.Milliseconds()
	}
	turn.Send = req.Reply(response)
	return turn
}

// receiveRawToken has no way to say no but the close.
func (s *Server) receiveRawToken(ctx context.Context, token []byte, now time.Time) Turn {
	challenge, turn := s.step(ctx, token, now)
	// A client that had the last word of several, as in GSSAPI, waits for nothing more.
	unawaited := turn.Done && len(challenge) == 0 && s.tokens > 1
	if turn.Err == nil && !unawaited {
		turn.Send = kafkawire.RawFrame(challenge)
	}
	return turn
}

func (s *Server) step(ctx context.Context, token []byte, now time.Time) ([]byte, Turn) {
	s.tokens++
	challenge, identity, err := s.runMechanism(ctx, token)
	if err == nil && identity != nil {
		err = s.checkIdentity(identity, now)
	}
	switch {
	case err != nil:
		return nil, s.delayed(Turn{Err: err}, now)
	case identity == nil:
		return challenge, Turn{}
	default:
		return challenge, s.admit(identity, now)
	}
}

func (s *Server) checkIdentity(identity *authenticator.Identity, now time.Time) error {
	switch {
	case identity.Principal == "":
		return errors.New("the mechanism gave an empty principal")
	case !identity.Expiry.IsZero() && identity.Expiry.Sub(now) < time.Millisecond:
		// Kafka would accept it with the lifetime 0, which a client reads as no end.
		return errors.New("the credential has expired")
	case s.principal != "" && identity.Principal != s.principal:
		return &authenticator.Refusal{Message: fmt.Sprintf("Cannot change principals in a renewal, from %q to %q", s.principal, identity.Principal)}
	default:
		return nil
	}
}

func (s *Server) admit(identity *authenticator.Identity, now time.Time) Turn {
	renewed := s.principal != ""
	if renewed {
		s.login.Renewals, s.login.LastRenewal = s.login.Renewals+1, now.Sub(s.renewalBegan)
	}
	s.principal, s.claims, s.expiry, s.login.Lifetime = identity.Principal, identity.Claims, identity.Expiry, 0
	if most := s.listener.SessionLifetime; most > 0 && (s.expiry.IsZero() || s.expiry.Sub(now) > most) {
		s.expiry = now.Add(max(most, time.Millisecond))
	}
	if !s.expiry.IsZero() {
		s.login.Lifetime = s.expiry.Sub(now)
	}
	last := s.resume()
	last.Renewed = renewed
	return last
}

// resume hands the link to the application, until its client asks for a renewal.
func (s *Server) resume() Turn {
	s.state, s.exchange, s.frames = expectingRenewal, nil, 0
	return Turn{Done: true, Principal: s.principal, Claims: s.claims, Expiry: s.expiry}
}

func (s *Server) runMechanism(ctx context.Context, token []byte) (challenge []byte, identity *authenticator.Identity, err error) {
	if s.startErr != nil {
		return nil, nil, s.startErr
	}
	err = backend.Call("the mechanism", func() (err error) {
		challenge, identity, err = s.exchange.Step(ctx, token)
		return err
	})
	return challenge, identity, err
}

// publicError withholds a mechanism's own words, which could reveal whether a user exists.
func (s *Server) publicError(err error) (code int16, message string) {
	code, message = authenticationFailed, "Authentication failed: invalid credentials with SASL mechanism "+s.login.Mechanism
	if backend.IsOutage(backend.Explain(err, linkerr.BadCredentials)) {
		code, message = networkException, "The credentials could not be checked: try again"
	}
	const longest = 4096 // The field has a 16-bit length.
	if refusal, ok := errors.AsType[*authenticator.Refusal](err); ok {
		message = fmt.Sprintf("%.*s", longest, refusal.Message)
	}
	return code, message
}
