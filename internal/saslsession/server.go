package saslsession

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// softwareLabel is what Kafka takes as a client's name or version. The bound on its length is ours.
var softwareLabel = regexp.MustCompile(`^[a-zA-Z0-9](?:[a-zA-Z0-9.-]{0,253}[a-zA-Z0-9])?$`)

// serverState is the request that a server waits for:
//
//	versions or handshake → handshake → token (any number)
type serverState uint8

const (
	expectingOpening serverState = iota
	expectingHandshake
	expectingToken
)

// Server is the server's end.
type Server struct {
	listener *Listener
	link     authenticator.Link

	state serverState
	// raw says that tokens come without a Kafka header, as SaslHandshake v0 announces.
	raw      bool
	exchange authenticator.ServerExchange
	// startErr waits for the first token, since only its reply can carry a message.
	startErr       error
	frames, tokens int
	login          transport.Login
}

// Begin has nothing to send: the client speaks first.
func (s *Server) Begin() Turn { return Turn{Login: s.login} }

// Receive takes the client's next request.
func (s *Server) Receive(ctx context.Context, frame []byte, now time.Time) Turn {
	turn := s.receive(ctx, frame, now)
	if turn.Err != nil {
		turn.Err = linkerr.From(turn.Err, linkerr.BadCredentials).At("", linkerr.StageSASL)
	}
	turn.Login = s.login
	return turn
}

func (s *Server) receive(ctx context.Context, frame []byte, now time.Time) Turn {
	if s.frames++; s.frames > maxRounds {
		return broken("the login has not ended after %d frames", maxRounds)
	}
	if s.state == expectingToken && s.raw {
		return s.receiveRawToken(ctx, frame, now)
	}
	req, err := readRequest(frame)
	switch {
	case err != nil:
		return broken("a request before the login cannot be read: %w", err)
	case s.state == expectingToken && req.key != authenticateKey:
		return outOfTurn(req)
	case req.key == apiVersionsKey && s.state == expectingOpening:
		return s.receiveVersions(req)
	case req.key == handshakeKey && s.listener.speaks(req):
		return s.receiveHandshake(ctx, req)
	case req.key == authenticateKey && s.listener.speaks(req) && s.state == expectingToken:
		return s.receiveToken(ctx, req, now)
	case req.key == apiVersionsKey || req.key == handshakeKey || req.key == authenticateKey:
		return broken("the client sent request %d, version %d, out of turn or in a version that we lack", req.key, req.version)
	default:
		failure := linkerr.Errorf(linkerr.PeerWithoutSASL, "the client sent request %d without a login", req.key)
		failure.Hint = "the client must log in: set its security.protocol to SASL_SSL or SASL_PLAINTEXT"
		return Turn{Err: failure}
	}
}

// broken ends the link at once, without a reply.
func broken(format string, args ...any) Turn {
	return Turn{Err: linkerr.Errorf(linkerr.Protocol, format, args...)}
}

// outOfTurn refuses a request that comes between the handshake and the last token.
func outOfTurn(req *request) Turn {
	turn := broken("the client sent request %d in the middle of its login", req.key)
	turn.Delay = true
	switch {
	case req.key == apiVersionsKey && req.version >= 0 && req.version <= newestAPIVersions:
		response := kmsg.NewPtrApiVersionsResponse()
		response.ErrorCode = illegalState
		turn.Send = req.reply(response)
	case req.key == handshakeKey:
		turn.Send = req.reply(&kmsg.SASLHandshakeResponse{ErrorCode: illegalState})
	}
	return turn
}

func (s *Server) receiveVersions(req *request) Turn {
	response := kmsg.NewPtrApiVersionsResponse()
	if !s.listener.speaks(req) {
		// The reply is in the layout of v0, and names the versions to try again with.
		response.ErrorCode = unsupportedVersion
		response.ApiKeys = []kmsg.ApiVersionsResponseApiKey{{ApiKey: apiVersionsKey, MaxVersion: newestOf(s.listener.versions, apiVersionsKey)}}
		return Turn{Send: responseFrame(response, req.correlationID)}
	}
	var body kmsg.ApiVersionsRequest
	if err := req.readBody(&body); err != nil {
		return broken("ApiVersions cannot be read: %w", err)
	}
	labelled := softwareLabel.MatchString(body.ClientSoftwareName) && softwareLabel.MatchString(body.ClientSoftwareVersion)
	if body.Version >= 3 && !labelled || (body.ClusterID == nil) != (body.NodeID == -1) {
		response.ErrorCode = invalidRequest
		return Turn{Send: req.reply(response)}
	}
	s.state = expectingHandshake
	s.login.SoftwareName, s.login.SoftwareVersion = body.ClientSoftwareName, body.ClientSoftwareVersion
	for _, api := range s.listener.versions {
		response.ApiKeys = append(response.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: api.Key, MinVersion: api.Min, MaxVersion: api.Max})
	}
	return Turn{Send: req.reply(response)}
}

func (s *Server) receiveHandshake(ctx context.Context, req *request) Turn {
	var body kmsg.SASLHandshakeRequest
	if err := req.readBody(&body); err != nil {
		return broken("SaslHandshake cannot be read: %w", err)
	}
	mechanism := s.listener.mechanisms[body.Mechanism]
	if mechanism == nil {
		failure := linkerr.Errorf(linkerr.MechanismUnsupported, "the client asked for the mechanism %.40q", body.Mechanism)
		return s.refuseMechanism(req, body.Mechanism, failure)
	}
	s.login.Mechanism = body.Mechanism
	s.startErr = guarded(func() (err error) {
		s.exchange, err = mechanism.Start(ctx, s.link)
		return err
	})
	if errors.Is(s.startErr, linkerr.Config) {
		// A mechanism that is unfit for this link, as PLAIN is without TLS, must not invite the secret.
		return s.refuseMechanism(req, body.Mechanism, s.startErr)
	}
	s.state, s.raw = expectingToken, req.version == 0
	return Turn{Send: req.reply(&kmsg.SASLHandshakeResponse{SupportedMechanisms: s.listener.offered})}
}

func (s *Server) refuseMechanism(req *request, name string, reason error) Turn {
	others := slices.DeleteFunc(slices.Clone(s.listener.offered), func(offered string) bool { return offered == name })
	response := &kmsg.SASLHandshakeResponse{ErrorCode: unsupportedMechanism, SupportedMechanisms: others}
	return Turn{Send: req.reply(response), Err: reason, Delay: true}
}

func (s *Server) receiveToken(ctx context.Context, req *request, now time.Time) Turn {
	var body kmsg.SASLAuthenticateRequest
	if err := req.readBody(&body); err != nil {
		return broken("SaslAuthenticate cannot be read: %w", err)
	}
	challenge, turn := s.step(ctx, body.SASLAuthBytes, now)
	response := &kmsg.SASLAuthenticateResponse{SASLAuthBytes: challenge, ErrorMessage: new("")}
	switch {
	case turn.Err != nil:
		response.ErrorCode, response.ErrorMessage = authenticationFailed, new(s.publicMessage(turn.Err))
	case turn.Done:
		response.SessionLifetimeMillis = s.login.Lifetime.Milliseconds()
	}
	turn.Send = req.reply(response)
	return turn
}

// receiveRawToken has no way to say no but the close.
func (s *Server) receiveRawToken(ctx context.Context, token []byte, now time.Time) Turn {
	challenge, turn := s.step(ctx, token, now)
	// A client that had the last word of several, as in GSSAPI, waits for nothing more.
	unawaited := turn.Done && len(challenge) == 0 && s.tokens > 1
	if turn.Err == nil && !unawaited {
		turn.Send = rawFrame(challenge)
	}
	return turn
}

func (s *Server) step(ctx context.Context, token []byte, now time.Time) ([]byte, Turn) {
	s.tokens++
	challenge, identity, err := s.runMechanism(ctx, token)
	switch {
	case err != nil:
		return nil, Turn{Err: err, Delay: true}
	case identity == nil:
		return challenge, Turn{}
	case identity.Principal == "":
		return nil, Turn{Err: errors.New("the mechanism gave an empty principal"), Delay: true}
	case !identity.Expiry.IsZero() && identity.Expiry.Sub(now) < time.Millisecond:
		// Kafka would accept it with the lifetime 0, which a client reads as no end.
		return nil, Turn{Err: errors.New("the credential has expired"), Delay: true}
	}
	s.exchange = nil
	if !identity.Expiry.IsZero() {
		s.login.Lifetime = identity.Expiry.Sub(now)
	}
	return challenge, Turn{Done: true, Principal: identity.Principal, Expiry: identity.Expiry}
}

func (s *Server) runMechanism(ctx context.Context, token []byte) (challenge []byte, identity *authenticator.Identity, err error) {
	if s.startErr != nil {
		return nil, nil, s.startErr
	}
	err = guarded(func() (err error) {
		challenge, identity, err = s.exchange.Step(ctx, token)
		return err
	})
	return challenge, identity, err
}

// publicMessage withholds a mechanism's own words, which could reveal whether a user exists.
func (s *Server) publicMessage(err error) string {
	const longest = 4096 // The field has a 16-bit length.
	if refusal, ok := errors.AsType[*authenticator.Refusal](err); ok {
		return fmt.Sprintf("%.*s", longest, refusal.Message)
	}
	return "Authentication failed: invalid credentials with SASL mechanism " + s.login.Mechanism
}

// Interrupted explains a close.
func (*Server) Interrupted(err error) error {
	return fmt.Errorf("the client closed the link before it had logged in: %w", err)
}
