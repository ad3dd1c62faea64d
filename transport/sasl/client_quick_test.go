package sasl_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/internal/testkit/leaktest"
)

// stepRecorder notes, for each reply, whether the client processed it on the goroutine that drives the link.
type stepRecorder struct {
	*end
	inline []bool
}

// reply delivers one frame, and returns what the client wrote in answer.
func (r *stepRecorder) reply(frame string) string {
	r.wire.in += frame
	r.prepare()
	r.inline = append(r.inline, r.ready || r.err != nil || r.wire.out != "")
	return r.feed()
}

// inlineSCRAMSteps logs in with the given iteration count.
func inlineSCRAMSteps(t *testing.T, mechanism authenticator.Mechanism, iterations int) []bool {
	r := &stepRecorder{end: newClient(t, mechanism)}
	r.reply(wrappedVersions)
	_, opening, _ := strings.Cut(r.reply(handshakeOK), "n,,")
	_, nonce, _ := strings.Cut(opening, "r=")
	challenge := fmt.Sprintf("r=%smore,s=MDEyMzQ1Njc4OWFiY2RlZg==,i=%d", nonce, iterations)
	r.reply(tokenReply(tokenID, challenge, 0))
	if iterations == 4096 { // scramSignature knows no other count.
		transcript := opening + "," + challenge + ",c=biws,r=" + nonce + "more"
		r.reply(tokenReply(tokenID+1, scramSignature(t, password, transcript), 0))
		r.requireReady()
	}
	return r.inline
}

func TestOnlyTheDerivationOfASCRAMKeyLeavesTheLoop(t *testing.T) {
	leaktest.Check(t)
	mechanism := scram.SHA256("alice", password)
	assert.Equal(t, []bool{true, true, false, true}, inlineSCRAMSteps(t, mechanism, 4096))
	assert.Equal(t, []bool{true, true, true, true}, inlineSCRAMSteps(t, mechanism, 4096), "the key is cached")
	assert.Equal(t, []bool{true, true, false}, inlineSCRAMSteps(t, mechanism, 4097), "that is another key")
}

// inlinePLAINSteps logs in, and ends with the given reply.
func inlinePLAINSteps(t *testing.T, mechanism authenticator.Mechanism, last string) []bool {
	r := &stepRecorder{end: newClient(t, mechanism)}
	for _, frame := range []string{wrappedVersions, handshakeOK, last} {
		r.reply(frame)
	}
	return r.inline
}

func TestAUsersCodeNeverRunsOnTheLoop(t *testing.T) {
	leaktest.Check(t)
	credentials := func(context.Context) (string, string, error) { return "alice", password, nil }
	type wrapper struct{ authenticator.Mechanism }
	for _, mechanism := range []authenticator.Mechanism{
		scram.From(scram.HashSHA256, credentials), wrapper{scram.SHA256("alice", password)},
	} {
		inlineSCRAMSteps(t, mechanism, 4096)
		assert.Equal(t, []bool{false, false, true, true}, inlineSCRAMSteps(t, mechanism, 4096), "%T", mechanism)
	}

	cached := scram.SHA256("alice", password)
	inlineSCRAMSteps(t, cached, 4096)
	ownExchange := starting(func(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
		exchange, err := cached.Start(ctx, link)
		return struct{ authenticator.Exchange }{exchange}, err
	})
	assert.NotContains(t, inlineSCRAMSteps(t, ownExchange, 4096), true)

	success := tokenReply(tokenID, "", 0)
	assert.Equal(t, []bool{true, true, true}, inlinePLAINSteps(t, alice, success))
	assert.Equal(t, []bool{false, false, true}, inlinePLAINSteps(t, plain.From(credentials), success))
}

func TestSecretsAreNotSearchedForAtLengthOnTheLoop(t *testing.T) {
	leaktest.Check(t)
	const authenticationFailed = 58
	refusal := errorReply(tokenID, authenticationFailed, "no")
	assert.Equal(t, []bool{true, true, false}, inlinePLAINSteps(t, alice, refusal))
	long := strings.Repeat("x", 2000)
	assert.NotContains(t, inlinePLAINSteps(t, plain.New("alice", long), refusal), true)
	assert.Equal(t, []bool{false, false, false}, inlineSCRAMSteps(t, scram.SHA256(long, password), 4097))
}

func TestALargeReplyIsNotParsedOnTheLoop(t *testing.T) {
	leaktest.Check(t)
	r := &stepRecorder{end: newClient(t, alice)}
	r.reply(versionsReply(firstID, 0, slices.Repeat([]string{api(17, 0, 1)}, 1000)...))
	assert.Equal(t, []bool{false}, r.inline)
	r.requireWaiting()
}

// A session starts when its last token is sent. A login that ended in that same visit would seem to have taken no time.
func TestALoginNeverEndsInTheVisitThatSendsItsLastToken(t *testing.T) {
	leaktest.Check(t)
	for _, mechanism := range []authenticator.Mechanism{alice, struct{ authenticator.Mechanism }{alice}} {
		e := newClient(t, mechanism)
		e.feed(wrappedVersions)
		e.wire.in += handshakeOK + tokenReply(tokenID, "", 0)
		for e.prepare(); e.wire.out == ""; e.prepare() {
			await(t, e.woken)
		}
		assert.False(t, e.ready, "%T", mechanism)
		e.feed()
		e.requireReady()
	}
}
