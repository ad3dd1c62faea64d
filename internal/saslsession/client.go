package saslsession

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/kafkawire"
	"github.com/klink/klink/internal/text/redact"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

const defaultClientID = "klink"

// firstReservedID starts the eight correlation ids that Kafka's own client keeps for SASL.
const firstReservedID = math.MaxInt32 - 7

// clientState is the reply that a client waits for:
//
//	versions → handshake → challenge (any number) → verdict
type clientState uint8

const (
	awaitingVersions clientState = iota
	awaitingHandshake
	awaitingChallenge
	// awaitingVerdict follows the mechanism's last response, since every SaslAuthenticate is answered.
	awaitingVerdict
	loggedIn
)

// Client is the client's end.
type Client struct {
	mechanism   authenticator.Mechanism
	link        authenticator.Link
	formatter   *kmsg.RequestFormatter
	badSettings error

	state         clientState
	correlationID int32
	// raw says that tokens go without a Kafka header, as SaslHandshake v0 announces.
	raw                 bool
	authenticateVersion int16
	// unlisted says that the server has accepted the mechanism without listing any.
	unlisted bool
	exchange authenticator.Exchange
	rounds   int
	// filters has one entry for each message of this login, to keep its secret out of a server's text.
	filters []redact.Filter
	login   transport.Login

	// granted is the lifetime in the latest reply, which counts only if that was the last.
	granted      time.Duration
	renewalBegan time.Time // zero outside a renewal
}

// NewClient returns a session that logs in with mechanism.
func NewClient(mechanism authenticator.Mechanism, clientID string, link authenticator.Link) *Client {
	return &Client{
		mechanism:     mechanism,
		link:          link,
		formatter:     kmsg.NewRequestFormatter(kmsg.FormatterClientID(cmp.Or(clientID, defaultClientID))),
		badSettings:   checkSettings(mechanism, clientID),
		correlationID: math.MaxInt32,
	}
}

// checkSettings returns an error for settings with which no login can begin.
func checkSettings(mechanism authenticator.Mechanism, clientID string) error {
	if mechanism == nil {
		return linkerr.Errorf(linkerr.Config, "Mechanism is nil")
	}
	return CheckClientID(clientID)
}

// Begin asks for ApiVersions v0, which is all that a login needs and the only version that every server takes.
func (c *Client) Begin() Turn {
	if c.badSettings != nil {
		return Turn{Err: c.badSettings}
	}
	return c.ask(&kmsg.ApiVersionsRequest{}, awaitingVersions)
}

// Receive takes the server's next reply.
func (c *Client) Receive(ctx context.Context, frame []byte, now time.Time) Turn {
	var turn Turn
	err := guarded(func() (err error) {
		turn, err = c.receive(ctx, frame, now)
		return err
	})
	return c.report(turn, err)
}

func (c *Client) report(turn Turn, err error) Turn {
	if err != nil {
		turn.Err = c.allowRetry(linkerr.From(err, linkerr.CredentialsUnavailable).At("", linkerr.StageSASL))
	}
	turn.Login = c.login
	return turn
}

func (c *Client) receive(ctx context.Context, frame []byte, now time.Time) (Turn, error) {
	switch c.state {
	case awaitingVersions:
		return c.receiveVersions(frame)
	case awaitingHandshake:
		return c.receiveHandshake(ctx, frame, now)
	case awaitingChallenge, awaitingVerdict:
		return c.receiveToken(ctx, frame, now)
	default:
		return Turn{}, linkerr.Errorf(linkerr.Protocol, "the server went on after the login")
	}
}

func (c *Client) ask(request kmsg.Request, next clientState) Turn {
	switch {
	case c.renewing(): // It has the one id that the application is not using.
	case c.correlationID == math.MaxInt32:
		c.correlationID = firstReservedID
	default:
		c.correlationID++
	}
	c.state = next
	return Turn{Send: c.formatter.AppendRequest(nil, request, c.correlationID)}
}

func (c *Client) receiveVersions(frame []byte) (Turn, error) {
	var response kmsg.ApiVersionsResponse
	if err := kafkawire.ReadResponse(frame, c.correlationID, &response); err != nil {
		return Turn{}, linkerr.Errorf(linkerr.PeerNotKafka, "the reply to ApiVersions cannot be read: %w", err)
	}
	if response.ErrorCode != 0 {
		return Turn{}, VersionsRefused(response.ErrorCode)
	}
	c.login.APIVersions = make([]transport.APIVersion, len(response.ApiKeys))
	for i, api := range response.ApiKeys {
		c.login.APIVersions[i] = transport.APIVersion{Key: api.ApiKey, Min: api.MinVersion, Max: api.MaxVersion}
	}
	c.authenticateVersion = min(newestOf(c.login.APIVersions, authenticateKey), newestAuthenticate)
	c.raw = c.authenticateVersion < 0 || newestOf(c.login.APIVersions, handshakeKey) < newestHandshake
	c.login.Mechanism = c.mechanism.Name()
	return c.askForHandshake(), nil
}

// newestOf returns -1 for a key that is not listed.
func newestOf(versions []transport.APIVersion, key int16) int16 {
	if i := slices.IndexFunc(versions, func(api transport.APIVersion) bool { return api.Key == key }); i >= 0 {
		return versions[i].Max
	}
	return -1
}

func (c *Client) askForHandshake() Turn {
	request := &kmsg.SASLHandshakeRequest{Version: newestHandshake, Mechanism: c.login.Mechanism}
	if c.raw {
		request.Version = 0
	}
	return c.ask(request, awaitingHandshake)
}

func (c *Client) receiveHandshake(ctx context.Context, frame []byte, now time.Time) (Turn, error) {
	var response kmsg.SASLHandshakeResponse
	if err := kafkawire.ReadResponse(frame, c.correlationID, &response); err != nil {
		return Turn{}, unreadable("SaslHandshake", err)
	}
	if c.renewing() && response.ErrorCode == illegalState {
		return c.tooSoon(), nil
	}
	c.login.Offered = response.SupportedMechanisms
	if response.ErrorCode != 0 {
		return Turn{}, c.handshakeRefusal(response.ErrorCode)
	}
	// Kafka always lists its mechanisms. Some other servers do so only in a refusal.
	if c.unlisted = len(c.login.Offered) == 0; c.unlisted {
		c.login.Offered = []string{c.login.Mechanism}
	}
	if !c.renewing() {
		var err error
		if c.exchange, err = c.mechanism.Start(ctx, c.link); err != nil {
			return Turn{}, err
		}
	}
	return c.step(ctx, nil, now)
}

func (c *Client) receiveToken(ctx context.Context, frame []byte, now time.Time) (Turn, error) {
	token := frame
	if !c.raw {
		response := kmsg.SASLAuthenticateResponse{Version: c.authenticateVersion}
		if err := kafkawire.ReadResponse(frame, c.correlationID, &response); err != nil {
			return Turn{}, unreadable("SaslAuthenticate", err)
		}
		if response.ErrorCode != 0 {
			return Turn{}, c.loginRefusal(&response)
		}
		token, c.granted = response.SASLAuthBytes, lifetimeOf(response.SessionLifetimeMillis)
	}
	switch {
	case c.state == awaitingChallenge:
		// Only the opening step has a nil challenge.
		return c.step(ctx, append([]byte{}, token...), now)
	// PLAIN has no challenge, so bytes that come with its success ask for nothing. Kafka's own client ignores them.
	case len(token) > 0 && c.login.Mechanism != "PLAIN":
		return Turn{}, linkerr.Errorf(linkerr.Protocol, "the server sent a challenge after %s was done", c.login.Mechanism)
	default:
		return c.succeed(now), nil
	}
}

func lifetimeOf(millis int64) time.Duration {
	return time.Duration(min(max(millis, 0), century.Milliseconds())) * time.Millisecond
}

func (c *Client) step(ctx context.Context, challenge []byte, now time.Time) (Turn, error) {
	if c.rounds++; c.rounds > maxRounds {
		return Turn{}, linkerr.Errorf(linkerr.Protocol, "the login has not ended after %d rounds", maxRounds)
	}
	response, done, err := c.exchange.Step(ctx, challenge)
	opening := c.rounds == 1
	c.filters = append(c.filters, filterFor(response))
	switch {
	case err != nil:
		return Turn{}, err
	case !done:
		return c.sendToken(response, awaitingChallenge), nil
	case response == nil && !opening:
		return c.succeed(now), nil
	case c.raw && !opening:
		// A raw exchange has no verdict after a last response, as in GSSAPI.
		turn := c.succeed(now)
		turn.Send = kafkawire.RawFrame(response)
		return turn, nil
	default:
		return c.sendToken(response, awaitingVerdict), nil
	}
}

func (c *Client) sendToken(token []byte, next clientState) Turn {
	if c.raw {
		c.state = next
		return Turn{Send: kafkawire.RawFrame(token)}
	}
	return c.ask(&kmsg.SASLAuthenticateRequest{Version: c.authenticateVersion, SASLAuthBytes: token}, next)
}

func (c *Client) succeed(now time.Time) Turn {
	renewed := c.renewing()
	if renewed {
		c.login.Renewals, c.login.LastRenewal = c.login.Renewals+1, now.Sub(c.renewalBegan)
	}
	c.tracker().Accepted(c.link.Addr)
	c.state, c.exchange, c.filters, c.renewalBegan = loggedIn, nil, nil, time.Time{}
	c.login.Lifetime = c.granted
	return Turn{Done: true, Renewed: renewed}
}

// Interrupted explains a close. With raw tokens that is how Kafka refuses credentials. Servers that are not Kafka
// may do so with any tokens.
func (c *Client) Interrupted(err error) error {
	if (c.raw || c.unlisted) && c.state >= awaitingChallenge {
		guess := linkerr.Errorf(linkerr.BadCredentials, "the server closed the link in place of a reply: %w", err)
		guess.Hint, guess.Retriable = "a guess from a bare close, which is how this server refuses a login: "+guess.Hint, true
		return guess
	}
	awaited := [...]string{"ApiVersions", "SaslHandshake", "SaslAuthenticate"}[min(c.state, awaitingChallenge)]
	return fmt.Errorf("the server closed the link in place of a reply to %s: %w", awaited, err)
}
