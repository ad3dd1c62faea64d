package sasl_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport/sasl"
)

const renewalGap = 20 * time.Millisecond

func pipeliningServer(t *testing.T) *app {
	users := []authenticator.ServerMechanism{plain.Server(plain.Users(map[string]string{"alice": password}))}
	a := &app{end: newServer(t, sasl.ServerConfig{Mechanisms: users, SessionLifetime: lifetime, AnswerInOrder: true})}
	require.Equal(t, plainGranted, a.deliver(plainLogin))
	return a
}

func TestARenewalWaitsForTheReplyToEveryEarlierRequest(t *testing.T) {
	leaktest.Check(t)
	requests := work(5) + produce(6, 0) + produce(7, -1)
	for cut := range len(requests) {
		a := pipeliningServer(t)
		assert.Empty(t, a.deliver(requests[:cut])+a.deliver(requests[cut:]+plainLogin))
		assert.Equal(t, requests, a.received)
		assert.Equal(t, answer(5), a.send(answer(5)))
		assert.Equal(t, answer(7), a.send(answer(7))+a.deliver())
		assert.Equal(t, plainGranted, a.wait(renewalGap))
	}
}

// Kafka's Java client stalls if it gets both in one read.
func TestARenewalsReplyDoesNotFollowAnotherAtOnce(t *testing.T) {
	leaktest.Check(t)
	a := pipeliningServer(t)
	a.deliver(work(5))
	assert.Equal(t, answer(5), a.send(answer(5))+a.deliver(plainLogin))
	assert.Empty(t, a.wait(renewalGap-time.Millisecond))
	assert.Equal(t, plainGranted, a.wait(time.Millisecond))
}

func TestTheCloseAfterASessionsEndWaitsForEarlierReplies(t *testing.T) {
	leaktest.Check(t)
	a := pipeliningServer(t)
	a.deliver(work(5))
	a.wait(lifetime)
	a.deliver(work(6))
	require.NoError(t, a.err)
	assert.Equal(t, answer(5), a.send(answer(5))+a.deliver())
	assert.ErrorIs(t, a.err, linkerr.SessionExpired)
	assert.Equal(t, work(5), a.received)
}
