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
	"github.com/klink/klink/internal/kafkawire"
	"github.com/klink/klink/internal/saslsession/backend"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// softwareLabel matches what Kafka accepts as a client's software name or version. The limit of 255 bytes is ours.
var softwareLabel = regexp.MustCompile(`^[a-zA-Z0-9](?:[a-zA-Z0-9.-]{0,253}[a-zA-Z0-9])?$`)

// serverState is the request that a server waits for:
//
//	versions or handshake → handshake → token (any number) → renewal → token …
type serverState uint8

const (
	expectingOpening serverState = iota
	expectingHandshake
	expectingToken
	expectingRenewal
)

// Server is the server's end of a session.
type Server struct {
	listener *Listener
	link     authenticator.Link

	state serverState
	// raw is set if tokens arrive without a Kafka header, as they do after SaslHandshake v0.
	raw      bool
	exchange authenticator.ServerExchange
	// startErr is the error from the mechanism's Start. It is reported at the first token, because only the reply to a
	// token can carry an error message.
	startErr       error
	frames, tokens int
	login          transport.Login

	principal    string
	claims       authenticator.Claims
	expiry       time.Time
	renewalBegan time.Time
}

// Begin has nothing to send: the client speaks first.
func (s *Server) Begin() Action { return Action{Login: s.login, Err: s.listener.badSettings} }

// Receive takes the client's next request.
func (s *Server) Receive(ctx context.Context, frame []byte, now time.Time) Action {
	action := s.receive(ctx, frame, now)
	if action.Err != nil {
		action.Err = backend.Explain(action.Err, linkerr.BadCredentials).At("", linkerr.StageSASL)
	}
	action.Login = s.login
	return action
}

func (s *Server) receive(ctx context.Context, frame []byte, now time.Time) Action {
	if s.frames++; s.frames > maxRounds {
		return protocolError("the login has not ended after %d frames", maxRounds)
	}
	if s.state == expectingToken && s.raw {
		return s.receiveRawToken(ctx, frame, now)
	}
	req, err := kafkawire.ReadRequest(frame)
	switch {
	case err != nil:
		return protocolError("a request before the login cannot be read: %w", err)
	case req.Key == handshakeKey && !s.listener.supports(req):
		return protocolError("the client sent SaslHandshake v%d, which is not supported", req.Version)
	case s.state == expectingToken && req.Key != authenticateKey:
		return s.delayed(outOfOrder(req), now)
	case req.Key == apiVersionsKey && s.state == expectingOpening:
		return s.receiveVersions(ctx, req)
	case req.Key == handshakeKey:
		return s.receiveHandshake(ctx, req, now)
	case req.Key == authenticateKey && s.listener.supports(req) && s.state == expectingToken:
		return s.receiveToken(ctx, req, now)
	case req.Key == apiVersionsKey || req.Key == authenticateKey:
		return protocolError("the client sent request %d, version %d, out of order or in an unsupported version",
			req.Key, req.Version)
	default:
		failure := linkerr.Errorf(linkerr.PeerWithoutSASL, "the client sent request %d without a login", req.Key)
		failure.Hint = "the client must log in: set its security.protocol to SASL_SSL or SASL_PLAINTEXT"
		return Action{Err: failure}
	}
}

// protocolError returns an action that ends the link without a reply.
func protocolError(format string, args ...any) Action {
	return Action{Err: linkerr.Errorf(linkerr.Protocol, format, args...)}
}

// delayed delays a refusal by FailureDelay. The delay counts from the request's arrival, which hides how long the
// mechanism took.
func (s *Server) delayed(action Action, arrival time.Time) Action {
	action.NotBefore = arrival.Add(s.listener.FailureDelay)
	return action
}

// outOfOrder refuses a request that comes between the handshake and the last token.
func outOfOrder(req *kafkawire.Request) Action {
	action := protocolError("the client sent request %d in the middle of its login", req.Key)
	switch req.Key {
	case apiVersionsKey:
		if req.Version < 0 || req.Version > newestAPIVersions {
			req.Version = 0 // Any client can read that layout.
		}
		response := kmsg.NewPtrApiVersionsResponse()
		response.ErrorCode = illegalState
		action.Send = req.Reply(response)
	case handshakeKey:
		action.Send = req.Reply(&kmsg.SASLHandshakeResponse{ErrorCode: illegalState})
	}
	return action
}

func (s *Server) receiveVersions(ctx context.Context, req *kafkawire.Request) Action {
	response := kmsg.NewPtrApiVersionsResponse()
	if !s.listener.supports(req) {
		// The reply is in the layout of v0, and names the versions to try again with.
		response.ErrorCode = unsupportedVersion
		response.ApiKeys = []kmsg.ApiVersionsResponseApiKey{
			{ApiKey: apiVersionsKey, MaxVersion: maxVersion(s.listener.versions, apiVersionsKey)},
		}
		req.Version = 0
		return Action{Send: req.Reply(response)}
	}
	var body kmsg.ApiVersionsRequest
	if err := req.ReadBody(&body); err != nil {
		return protocolError("ApiVersions cannot be read: %w", err)
	}
	if !WellFormed(&body) {
		response.ErrorCode = invalidRequest
		return Action{Send: req.Reply(response)}
	}
	versions, err := s.listener.versionsNow(ctx)
	if err != nil {
		return Action{Err: linkerr.From(err, linkerr.Closed)}
	}
	s.state, s.login.APIVersions = expectingHandshake, versions
	s.login.SoftwareName, s.login.SoftwareVersion = body.ClientSoftwareName, body.ClientSoftwareVersion
	for _, api := range versions {
		response.ApiKeys = append(response.ApiKeys,
			kmsg.ApiVersionsResponseApiKey{ApiKey: api.Key, MinVersion: api.Min, MaxVersion: api.Max})
	}
	return Action{Send: req.Reply(response)}
}

// WellFormed reports whether Kafka would accept the fields of an ApiVersions request.
func WellFormed(body *kmsg.ApiVersionsRequest) bool {
	labelled := softwareLabel.MatchString(body.ClientSoftwareName) &&
		softwareLabel.MatchString(body.ClientSoftwareVersion)
	return (body.Version < 3 || labelled) && (body.ClusterID == nil) == (body.NodeID == -1)
}

func (s *Server) receiveHandshake(ctx context.Context, req *kafkawire.Request, now time.Time) Action {
	var body kmsg.SASLHandshakeRequest
	if err := req.ReadBody(&body); err != nil {
		return protocolError("SaslHandshake cannot be read: %w", err)
	}
	if s.state == expectingRenewal {
		if refusal, refused := s.refuseRenewal(req, body.Mechanism, now); refused {
			return refusal
		}
		s.renewalBegan = now
	}
	mechanism := s.listener.mechanisms[body.Mechanism]
	if mechanism == nil {
		failure := linkerr.Errorf(linkerr.MechanismUnsupported,
			"the client asked for the mechanism %.40q", body.Mechanism)
		return s.delayed(s.refuseMechanism(req, body.Mechanism, failure), now)
	}
	s.login.Mechanism = body.Mechanism
	s.startErr = backend.Call("the mechanism", func() (err error) {
		s.exchange, err = mechanism.Start(ctx, s.link)
		return err
	})
	if errors.Is(s.startErr, linkerr.Config) {
		// The mechanism cannot be used on this link, such as PLAIN without TLS. Refuse it now, before the client sends
		// its secret.
		return s.delayed(s.refuseMechanism(req, body.Mechanism, s.startErr), now)
	}
	s.state, s.raw = expectingToken, req.Version == 0
	return Action{Send: req.Reply(&kmsg.SASLHandshakeResponse{SupportedMechanisms: s.listener.offered})}
}

func (s *Server) refuseMechanism(req *kafkawire.Request, name string, reason error) Action {
	others := slices.DeleteFunc(slices.Clone(s.listener.offered), func(offered string) bool { return offered == name })
	response := &kmsg.SASLHandshakeResponse{ErrorCode: unsupportedMechanism, SupportedMechanisms: others}
	return Action{Send: req.Reply(response), Err: reason}
}

// Interrupted explains a close.
func (s *Server) Interrupted(err error) error {
	if s.principal != "" {
		return fmt.Errorf("the client closed the link in the middle of a renewal: %w", err)
	}
	return fmt.Errorf("the client closed the link before it had logged in: %w", err)
}
