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
	"github.com/klink/klink/internal/offload"
	"github.com/klink/klink/internal/text/redact"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

const defaultClientID = "klink"

// firstReservedID is the first of the eight correlation ids that Kafka's Java client reserves for SASL.
const firstReservedID = math.MaxInt32 - 7

// clientState is the reply that a client waits for:
//
//	versions → handshake → challenge (any number) → result
type clientState uint8

const (
	awaitingVersions clientState = iota
	awaitingHandshake
	awaitingChallenge
	// awaitingResult follows the mechanism's last response, since every SaslAuthenticate is answered.
	awaitingResult
	loggedIn
)

// Client is the client's end of a session.
type Client struct {
	mechanism   authenticator.Mechanism
	link        authenticator.Link
	formatter   *kmsg.RequestFormatter
	badSettings error

	state         clientState
	correlationID int32
	// raw is set if tokens are sent without a Kafka header, as they are after SaslHandshake v0.
	raw                 bool
	authenticateVersion int16
	// unlisted is set if the server accepted the mechanism without listing the mechanisms that it offers.
	unlisted bool
	exchange authenticator.Exchange
	rounds   int
	// filters has one entry for each message sent in this login. Each removes that message's secret from error text
	// that the server sends.
	filters []redact.Filter
	login   transport.Login

	// granted is the session lifetime in the latest reply. Only the value in the last reply of a login is used.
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

// Begin sends ApiVersions v0. That version has all that a login needs, and is the only one that every server accepts.
func (c *Client) Begin() Action {
	if c.badSettings != nil {
		return Action{Err: c.badSettings}
	}
	return c.ask(&kmsg.ApiVersionsRequest{}, awaitingVersions)
}

// Receive takes the server's next reply.
func (c *Client) Receive(ctx context.Context, frame []byte, now time.Time) Action {
	var action Action
	err := catchPanic(func() (err error) {
		action, err = c.receive(ctx, frame, now)
		return err
	})
	return c.report(action, err)
}

// report completes an action with err and the current state of the login.
func (c *Client) report(action Action, err error) Action {
	if err != nil {
		action.Err = c.allowRetry(linkerr.From(err, linkerr.CredentialsUnavailable).At("", linkerr.StageSASL))
	}
	action.Login = c.login
	return action
}

func (c *Client) receive(ctx context.Context, frame []byte, now time.Time) (Action, error) {
	switch c.state {
	case awaitingVersions:
		return c.receiveVersions(frame)
	case awaitingHandshake:
		return c.receiveHandshake(ctx, frame, now)
	case awaitingChallenge, awaitingResult:
		return c.receiveToken(ctx, frame, now)
	default:
		return Action{}, linkerr.Errorf(linkerr.Protocol, "the server sent another SASL frame after the login")
	}
}

// ask returns the action that sends request, and sets the state to next.
func (c *Client) ask(request kmsg.Request, next clientState) Action {
	switch {
	case c.renewing(): // A renewal keeps the id given to Renew, which the application is not using.
	case c.correlationID == math.MaxInt32:
		c.correlationID = firstReservedID
	default:
		c.correlationID++
	}
	c.state = next
	return Action{Send: c.formatter.AppendRequest(nil, request, c.correlationID)}
}

func (c *Client) receiveVersions(frame []byte) (Action, error) {
	var response kmsg.ApiVersionsResponse
	if err := kafkawire.ReadResponse(frame, c.correlationID, &response); err != nil {
		return Action{}, linkerr.Errorf(linkerr.PeerNotKafka, "the reply to ApiVersions cannot be read: %w", err)
	}
	if response.ErrorCode != 0 {
		return Action{}, VersionsRefused(response.ErrorCode)
	}
	c.login.APIVersions = make([]transport.APIVersion, len(response.ApiKeys))
	for i, api := range response.ApiKeys {
		c.login.APIVersions[i] = transport.APIVersion{Key: api.ApiKey, Min: api.MinVersion, Max: api.MaxVersion}
	}
	c.authenticateVersion = min(maxVersion(c.login.APIVersions, authenticateKey), newestAuthenticate)
	c.raw = c.authenticateVersion < 0 || maxVersion(c.login.APIVersions, handshakeKey) < newestHandshake
	c.login.Mechanism = c.mechanism.Name()
	return c.askForHandshake(), nil
}

// maxVersion returns the newest version of the request with the given key, or -1 if versions does not list it.
func maxVersion(versions []transport.APIVersion, key int16) int16 {
	if i := slices.IndexFunc(versions, func(api transport.APIVersion) bool { return api.Key == key }); i >= 0 {
		return versions[i].Max
	}
	return -1
}

func (c *Client) askForHandshake() Action {
	request := &kmsg.SASLHandshakeRequest{Version: newestHandshake, Mechanism: c.login.Mechanism}
	if c.raw {
		request.Version = 0
	}
	return c.ask(request, awaitingHandshake)
}

func (c *Client) receiveHandshake(ctx context.Context, frame []byte, now time.Time) (Action, error) {
	var response kmsg.SASLHandshakeResponse
	if err := kafkawire.ReadResponse(frame, c.correlationID, &response); err != nil {
		return Action{}, unreadable("SaslHandshake", err)
	}
	if c.renewing() && response.ErrorCode == illegalState {
		return c.tooSoon(), nil
	}
	c.login.Offered = response.SupportedMechanisms
	if response.ErrorCode != 0 {
		return Action{}, c.handshakeRefusal(response.ErrorCode)
	}
	// Kafka always lists its mechanisms. Some other servers do so only in a refusal.
	if c.unlisted = len(c.login.Offered) == 0; c.unlisted {
		c.login.Offered = []string{c.login.Mechanism}
	}
	if !c.renewing() {
		var err error
		if c.exchange, err = c.mechanism.Start(ctx, c.link); err != nil {
			return Action{}, err
		}
	}
	return c.step(ctx, nil, now)
}

// readToken parses the reply to a token. It returns a raw token as a SaslAuthenticate reply with no other field set.
func (c *Client) readToken(frame []byte) (*kmsg.SASLAuthenticateResponse, error) {
	if c.raw {
		return &kmsg.SASLAuthenticateResponse{SASLAuthBytes: frame}, nil
	}
	reply := &kmsg.SASLAuthenticateResponse{Version: c.authenticateVersion}
	return reply, kafkawire.ReadResponse(frame, c.correlationID, reply)
}

func (c *Client) receiveToken(ctx context.Context, frame []byte, now time.Time) (Action, error) {
	reply, err := c.readToken(frame)
	if err != nil {
		return Action{}, unreadable("SaslAuthenticate", err)
	}
	if reply.ErrorCode != 0 {
		return Action{}, c.loginRefusal(reply)
	}
	token := reply.SASLAuthBytes
	c.granted = lifetimeOf(reply.SessionLifetimeMillis)
	switch {
	case c.state == awaitingChallenge:
		// Only the opening step has a nil challenge.
		return c.step(ctx, append([]byte{}, token...), now)
	// PLAIN has no challenges, so bytes that come with its success need no answer. Kafka's Java client ignores them.
	case len(token) > 0 && c.login.Mechanism != "PLAIN":
		return Action{}, linkerr.Errorf(linkerr.Protocol,
			"the server sent a challenge after %s was done", c.login.Mechanism)
	default:
		return c.succeed(now), nil
	}
}

func lifetimeOf(millis int64) time.Duration {
	return time.Duration(min(max(millis, 0), century.Milliseconds())) * time.Millisecond
}

// step passes a challenge to the mechanism, and returns the action for its response.
func (c *Client) step(ctx context.Context, challenge []byte, now time.Time) (Action, error) {
	if c.rounds++; c.rounds > maxRounds {
		return Action{}, linkerr.Errorf(linkerr.Protocol, "the login has not ended after %d rounds", maxRounds)
	}
	response, done, err := c.exchange.Step(ctx, challenge)
	opening := c.rounds == 1
	c.filters = append(c.filters, filterFor(response))
	switch {
	case err != nil:
		return Action{}, err
	case !done:
		return c.sendToken(response, awaitingChallenge), nil
	case response == nil && !opening:
		return c.succeed(now), nil
	case c.raw && !opening:
		// With raw tokens the server does not answer the last response of a longer exchange, such as GSSAPI's.
		action := c.succeed(now)
		action.Send = kafkawire.RawFrame(response)
		return action, nil
	default:
		return c.sendToken(response, awaitingResult), nil
	}
}

func (c *Client) sendToken(token []byte, next clientState) Action {
	if c.raw {
		c.state = next
		return Action{Send: kafkawire.RawFrame(token)}
	}
	return c.ask(&kmsg.SASLAuthenticateRequest{Version: c.authenticateVersion, SASLAuthBytes: token}, next)
}

func (c *Client) succeed(now time.Time) Action {
	renewed := c.renewing()
	if renewed {
		c.login.Renewals, c.login.LastRenewal = c.login.Renewals+1, now.Sub(c.renewalBegan)
	}
	c.tracker().Accepted(c.link.Addr)
	c.state, c.exchange, c.filters, c.renewalBegan = loggedIn, nil, nil, time.Time{}
	c.login.Lifetime = c.granted
	return Action{Done: true, Renewed: renewed}
}

// Interrupted explains a close. With raw tokens, Kafka refuses credentials by closing the link. Other servers, which we
// recognize by their empty list of mechanisms, may do so even with SaslAuthenticate.
func (c *Client) Interrupted(err error) error {
	if (c.raw || c.unlisted) && c.state >= awaitingChallenge {
		guess := linkerr.Errorf(linkerr.BadCredentials, "the server closed the link in place of a reply: %w", err)
		guess.Hint = "a guess from a bare close, which is how this server refuses a login: " + guess.Hint
		guess.Retriable = true
		return guess
	}
	awaited := [...]string{"ApiVersions", "SaslHandshake", "SaslAuthenticate"}[min(c.state, awaitingChallenge)]
	return fmt.Errorf("the server closed the link in place of a reply to %s: %w", awaited, err)
}

// catchPanic runs code that calls a mechanism, and turns its panic into an error.
func catchPanic(call func() error) (err error) {
	defer offload.Recover("the mechanism", &err)
	return call()
}
