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
	r.inline = append(r.inline, r.ready || r.wire.out != "")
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

func TestAUsersCodeNeverRunsOnTheLoop(t *testing.T) {
	leaktest.Check(t)
	credentials := func(context.Context) (string, string, error) { return "alice", password, nil }
	type wrapper struct{ authenticator.Mechanism }
	for _, mechanism := range []authenticator.Mechanism{
		scram.From(scram.HashSHA256, credentials), wrapper{scram.SHA256("alice", password)},
	} {
		for range 2 {
			assert.NotContains(t, inlineSCRAMSteps(t, mechanism, 4096), true, "%T", mechanism)
		}
	}
	for inline, mechanism := range map[bool]authenticator.Mechanism{true: alice, false: plain.From(credentials)} {
		r := &stepRecorder{end: newClient(t, mechanism)}
		for _, frame := range []string{wrappedVersions, handshakeOK, tokenReply(tokenID, "", 0)} {
			r.reply(frame)
		}
		assert.Equal(t, slices.Repeat([]bool{inline}, 3), r.inline)
	}
}

func TestALargeReplyIsNotParsedOnTheLoop(t *testing.T) {
	leaktest.Check(t)
	r := &stepRecorder{end: newClient(t, alice)}
	r.reply(versionsReply(firstID, 0, slices.Repeat([]string{api(17, 0, 1)}, 1000)...))
	assert.Equal(t, []bool{false}, r.inline)
	r.requireWaiting()
}
