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

// networkException is the error code for a token that could not be checked. Kafka's clients treat it as retriable,
// whereas they give up after errors 58, 33 and 34.
const networkException = 13

func (s *Server) receiveToken(ctx context.Context, req *kafkawire.Request, now time.Time) Action {
	var body kmsg.SASLAuthenticateRequest
	if err := req.ReadBody(&body); err != nil {
		return protocolError("SaslAuthenticate cannot be read: %w", err)
	}
	challenge, action := s.step(ctx, body.SASLAuthBytes, now)
	response := &kmsg.SASLAuthenticateResponse{SASLAuthBytes: challenge, ErrorMessage: new("")}
	switch {
	case action.Err != nil:
		response.ErrorCode, *response.ErrorMessage = s.publicError(action.Err)
	case action.Done:
		response.SessionLifetimeMillis = s.login.Lifetime.Milliseconds()
	}
	action.Send = req.Reply(response)
	return action
}

// receiveRawToken handles a token without a Kafka header. The only way to refuse such a token is to close the link.
func (s *Server) receiveRawToken(ctx context.Context, token []byte, now time.Time) Action {
	challenge, action := s.step(ctx, token, now)
	// A client that sends the last token of a longer exchange, as in GSSAPI, expects no reply to it.
	unawaited := action.Done && len(challenge) == 0 && s.tokens > 1
	if action.Err == nil && !unawaited {
		action.Send = kafkawire.RawFrame(challenge)
	}
	return action
}

func (s *Server) step(ctx context.Context, token []byte, now time.Time) ([]byte, Action) {
	s.tokens++
	challenge, identity, err := s.runMechanism(ctx, token)
	if err == nil && identity != nil {
		err = s.checkIdentity(identity, now)
	}
	switch {
	case err != nil:
		return nil, s.delayed(Action{Err: err}, now)
	case identity == nil:
		return challenge, Action{}
	default:
		return challenge, s.admit(identity, now)
	}
}

func (s *Server) checkIdentity(identity *authenticator.Identity, now time.Time) error {
	switch {
	case identity.Principal == "":
		return errors.New("the mechanism gave an empty principal")
	case !identity.Expiry.IsZero() && identity.Expiry.Sub(now) < time.Millisecond:
		// Kafka would accept this credential and send the lifetime 0, which a client takes to mean no expiry.
		return errors.New("the credential has expired")
	case s.principal != "" && identity.Principal != s.principal:
		message := fmt.Sprintf("Cannot change principals in a renewal, from %q to %q", s.principal, identity.Principal)
		return &authenticator.Refusal{Message: message}
	default:
		return nil
	}
}

// admit starts a session for identity. It ends when the credential expires or after SessionLifetime, whichever is
// first.
func (s *Server) admit(identity *authenticator.Identity, now time.Time) Action {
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

// resume returns the action that hands the link to the application, until the client asks for a renewal.
func (s *Server) resume() Action {
	s.state, s.exchange, s.frames = expectingRenewal, nil, 0
	return Action{Done: true, Principal: s.principal, Claims: s.claims, Expiry: s.expiry}
}

func (s *Server) runMechanism(
	ctx context.Context, token []byte,
) (challenge []byte, identity *authenticator.Identity, err error) {
	if s.startErr != nil {
		return nil, nil, s.startErr
	}
	err = backend.Call("the mechanism", func() (err error) {
		challenge, identity, err = s.exchange.Step(ctx, token)
		return err
	})
	return challenge, identity, err
}

// publicError returns the error code and the message to send to the client. It does not include the text of err, which
// could reveal whether a user exists. The exception is the message of an [authenticator.Refusal].
func (s *Server) publicError(err error) (code int16, message string) {
	code = authenticationFailed
	message = "Authentication failed: invalid credentials with SASL mechanism " + s.login.Mechanism
	if backend.IsOutage(backend.Explain(err, linkerr.BadCredentials)) {
		code, message = networkException, "The credentials could not be checked: try again"
	}
	const longest = 4096 // This many runes always fit in the field, whose length has 16 bits.
	if refusal, ok := errors.AsType[*authenticator.Refusal](err); ok {
		message = fmt.Sprintf("%.*s", longest, refusal.Message)
	}
	return code, message
}
