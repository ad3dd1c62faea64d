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

// softwareLabel is what Kafka takes as a client's name or version. The bound on its length is ours.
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

	principal    string
	claims       authenticator.Claims
	expiry       time.Time
	renewalBegan time.Time
}

// Begin has nothing to send: the client speaks first.
func (s *Server) Begin() Turn { return Turn{Login: s.login, Err: s.listener.badSettings} }

// Receive takes the client's next request.
func (s *Server) Receive(ctx context.Context, frame []byte, now time.Time) Turn {
	turn := s.receive(ctx, frame, now)
	if turn.Err != nil {
		turn.Err = backend.Explain(turn.Err, linkerr.BadCredentials).At("", linkerr.StageSASL)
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
	req, err := kafkawire.ReadRequest(frame)
	switch {
	case err != nil:
		return broken("a request before the login cannot be read: %w", err)
	case req.Key == handshakeKey && !s.listener.speaks(req):
		return broken("the client sent SaslHandshake v%d, which we lack", req.Version)
	case s.state == expectingToken && req.Key != authenticateKey:
		return s.delayed(outOfTurn(req), now)
	case req.Key == apiVersionsKey && s.state == expectingOpening:
		return s.receiveVersions(ctx, req)
	case req.Key == handshakeKey:
		return s.receiveHandshake(ctx, req, now)
	case req.Key == authenticateKey && s.listener.speaks(req) && s.state == expectingToken:
		return s.receiveToken(ctx, req, now)
	case req.Key == apiVersionsKey || req.Key == authenticateKey:
		return broken("the client sent request %d, version %d, out of turn or in a version that we lack", req.Key, req.Version)
	default:
		failure := linkerr.Errorf(linkerr.PeerWithoutSASL, "the client sent request %d without a login", req.Key)
		failure.Hint = "the client must log in: set its security.protocol to SASL_SSL or SASL_PLAINTEXT"
		return Turn{Err: failure}
	}
}

// broken ends the link at once, without a reply.
func broken(format string, args ...any) Turn {
	return Turn{Err: linkerr.Errorf(linkerr.Protocol, format, args...)}
}

// delayed holds a refusal back. Counting from the request's arrival hides how long the mechanism took.
func (s *Server) delayed(turn Turn, arrival time.Time) Turn {
	turn.NotBefore = arrival.Add(s.listener.FailureDelay)
	return turn
}

// outOfTurn refuses a request that comes between the handshake and the last token.
func outOfTurn(req *kafkawire.Request) Turn {
	turn := broken("the client sent request %d in the middle of its login", req.Key)
	switch req.Key {
	case apiVersionsKey:
		if req.Version < 0 || req.Version > newestAPIVersions {
			req.Version = 0 // Any client can read that layout.
		}
		response := kmsg.NewPtrApiVersionsResponse()
		response.ErrorCode = illegalState
		turn.Send = req.Reply(response)
	case handshakeKey:
		turn.Send = req.Reply(&kmsg.SASLHandshakeResponse{ErrorCode: illegalState})
	}
	return turn
}

func (s *Server) receiveVersions(ctx context.Context, req *kafkawire.Request) Turn {
	response := kmsg.NewPtrApiVersionsResponse()
	if !s.listener.speaks(req) {
		// The reply is in the layout of v0, and names the versions to try again with.
		response.ErrorCode = unsupportedVersion
		response.ApiKeys = []kmsg.ApiVersionsResponseApiKey{{ApiKey: apiVersionsKey, MaxVersion: newestOf(s.listener.versions, apiVersionsKey)}}
		req.Version = 0
		return Turn{Send: req.Reply(response)}
	}
	var body kmsg.ApiVersionsRequest
	if err := req.ReadBody(&body); err != nil {
		return broken("ApiVersions cannot be read: %w", err)
	}
	if !WellFormed(&body) {
		response.ErrorCode = invalidRequest
		return Turn{Send: req.Reply(response)}
	}
	versions, err := s.listener.versionsNow(ctx)
	if err != nil {
		return Turn{Err: linkerr.From(err, linkerr.Closed)}
	}
	s.state, s.login.APIVersions = expectingHandshake, versions
	s.login.SoftwareName, s.login.SoftwareVersion = body.ClientSoftwareName, body.ClientSoftwareVersion
	for _, api := range versions {
		response.ApiKeys = append(response.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: api.Key, MinVersion: api.Min, MaxVersion: api.Max})
	}
	return Turn{Send: req.Reply(response)}
}

// WellFormed reports whether Kafka would take the fields of an ApiVersions request.
func WellFormed(body *kmsg.ApiVersionsRequest) bool {
	labelled := softwareLabel.MatchString(body.ClientSoftwareName) && softwareLabel.MatchString(body.ClientSoftwareVersion)
	return (body.Version < 3 || labelled) && (body.ClusterID == nil) == (body.NodeID == -1)
}

func (s *Server) receiveHandshake(ctx context.Context, req *kafkawire.Request, now time.Time) Turn {
	var body kmsg.SASLHandshakeRequest
	if err := req.ReadBody(&body); err != nil {
		return broken("SaslHandshake cannot be read: %w", err)
	}
	if s.state == expectingRenewal {
		if refusal, refused := s.refuseRenewal(req, body.Mechanism, now); refused {
			return refusal
		}
		s.renewalBegan = now
	}
	mechanism := s.listener.mechanisms[body.Mechanism]
	if mechanism == nil {
		failure := linkerr.Errorf(linkerr.MechanismUnsupported, "the client asked for the mechanism %.40q", body.Mechanism)
		return s.delayed(s.refuseMechanism(req, body.Mechanism, failure), now)
	}
	s.login.Mechanism = body.Mechanism
	s.startErr = backend.Call("the mechanism", func() (err error) {
		s.exchange, err = mechanism.Start(ctx, s.link)
		return err
	})
	if errors.Is(s.startErr, linkerr.Config) {
		// A mechanism that is unfit for this link, as PLAIN is without TLS, must not invite the secret.
		return s.delayed(s.refuseMechanism(req, body.Mechanism, s.startErr), now)
	}
	s.state, s.raw = expectingToken, req.Version == 0
	return Turn{Send: req.Reply(&kmsg.SASLHandshakeResponse{SupportedMechanisms: s.listener.offered})}
}

func (s *Server) refuseMechanism(req *kafkawire.Request, name string, reason error) Turn {
	others := slices.DeleteFunc(slices.Clone(s.listener.offered), func(offered string) bool { return offered == name })
	response := &kmsg.SASLHandshakeResponse{ErrorCode: unsupportedMechanism, SupportedMechanisms: others}
	return Turn{Send: req.Reply(response), Err: reason}
}

// Interrupted explains a close.
func (s *Server) Interrupted(err error) error {
	if s.principal != "" {
		return fmt.Errorf("the client closed the link in the middle of a renewal: %w", err)
	}
	return fmt.Errorf("the client closed the link before it had logged in: %w", err)
}
