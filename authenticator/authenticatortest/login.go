package authenticatortest

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/saslsession/backend"
	"github.com/klink/klink/internal/testkit/conform"
	"github.com/klink/klink/linkerr"
)

// maxMessages matches the limit of klink's SASL sessions, which is about 32 rounds.
const maxMessages = 62

// login passes the messages of one login directly between the two halves. It obeys the rules of a SASL session.
type login struct {
	*rig
	ctx      context.Context
	exchange authenticator.Exchange
	check    authenticator.ServerExchange

	// messages are copies of what was sent. The client's have even indexes, and the server's have odd ones.
	messages [][]byte
	// pending is the last message sent, not a copy. A check may replace it before the other half receives it.
	pending    []byte
	clientDone bool
	identity   *authenticator.Identity
	over       bool
	// err is why the login failed, with the cause that a real link would report.
	err *linkerr.Error
}

// begin starts both halves. It starts the server's half first, as a real link does.
func (r *rig) begin(ctx context.Context, c *client) *login {
	l := &login{rig: r, ctx: ctx}
	var err error
	r.Call("the server's half", "Start", func() { l.check, err = r.server.Start(ctx, r.links.server) })
	if l.endsOnServer(err) {
		return l
	}
	r.Call("the client's half", "Start", func() { l.exchange, err = c.Start(ctx, r.links.client) })
	if !l.endsWith(err, linkerr.CredentialsUnavailable) && (l.exchange == nil || l.check == nil) {
		r.Failf(logsIn, "Start returned neither an exchange nor an error")
	}
	return l
}

// logIn runs a whole login.
func (r *rig) logIn(c *client) *login { return r.begin(r.ctx, c).finish() }

func (l *login) finish() *login {
	for !l.over {
		l.step()
	}
	return l
}

// endsWith ends the login if err is not nil. It reports whether the login is over.
func (l *login) endsWith(err error, fallback linkerr.Cause) bool {
	if err != nil {
		l.Call("an error", "Error", func() { l.requireNoSecret("an error", err) })
		l.over, l.err = true, linkerr.From(err, fallback)
	}
	return l.over
}

// endsOnServer is endsWith for an error of the server's half. It sets the cause that a real link would report.
func (l *login) endsOnServer(err error) bool {
	if l.endsWith(err, linkerr.BadCredentials) && err != nil {
		l.err = backend.Explain(err, linkerr.BadCredentials)
	}
	return l.over
}

func (l *login) failProtocol(reason string) { l.endsWith(errors.New(reason), linkerr.Protocol) }

func (l *login) send(message []byte) {
	l.messages, l.pending = append(l.messages, bytes.Clone(message)), message
}

// step gives the pending message to the half that receives it.
func (l *login) step() {
	switch {
	case l.over:
	case len(l.messages) > maxMessages:
		l.failProtocol("the login does not end")
	case len(l.messages)%2 == 1:
		l.stepServer()
	case !l.clientDone:
		l.stepClient()
	case len(l.pending) > 0:
		l.failProtocol("the server sent a challenge after the client was done")
	default:
		l.conclude()
	}
}

func (l *login) stepClient() {
	var challenge, response []byte
	var err error
	if len(l.messages) > 0 {
		challenge = append([]byte{}, l.pending...) // Only the opening step has nil.
	}
	l.Call("the client's exchange", "Step", func() { response, l.clientDone, err = l.exchange.Step(l.ctx, challenge) })
	switch {
	case l.endsWith(err, linkerr.CredentialsUnavailable):
	case l.clientDone && response == nil && challenge != nil:
		l.conclude()
	default:
		l.send(response)
	}
}

func (l *login) stepServer() {
	if l.identity != nil {
		l.failProtocol("the client went on after the server had accepted it")
		return
	}
	var challenge []byte
	var err error
	l.Call("the server's exchange", "Step", func() {
		challenge, l.identity, err = l.check.Step(l.ctx, bytes.Clone(l.pending))
	})
	if l.endsOnServer(err) {
		l.identity = nil
		return
	}
	l.send(challenge)
}

func (l *login) conclude() {
	if l.identity == nil {
		l.failProtocol("the client was done before the server had accepted it")
	}
	l.over = true
}

func (l *login) outcome() string {
	if l.err != nil {
		return fmt.Sprintf("failed after %d messages: %v", len(l.messages), l.err)
	}
	return fmt.Sprintf("succeeded as %q", l.identity.Principal)
}

func (l *login) requireSuccess(rule conform.Rule) {
	if l.err != nil || l.identity.Principal != l.config.Principal {
		l.Failf(rule, "a login as %q %s", l.config.Principal, l.outcome())
	}
}

// requireRefusal also accepts server-unverified. If the server proves itself first, a client with the wrong secret sees
// only that the server's proof is wrong.
func (l *login) requireRefusal(rule conform.Rule) {
	switch {
	case l.identity != nil:
		l.Failf(rule, "the server accepted a client with the wrong secret as %q", l.identity.Principal)
	case l.err.Cause != linkerr.BadCredentials && l.err.Cause != linkerr.ServerUnverified:
		l.Failf(rule, "the cause is not bad-credentials: a login with the wrong secret %s", l.outcome())
	}
}
