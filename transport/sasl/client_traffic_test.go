package sasl_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport/sasl"
)

func TestLateRepliesCrossARenewalOnceAndInOrder(t *testing.T) {
	leaktest.Check(t)
	// The second request has no reply, and the last reply reads like a handshake's.
	requests := work(firstID) + work(firstID+1) + work(firstID+2) + work(math.MaxInt32)
	replies := answer(firstID) + answer(firstID+2) + frame() + frame("ab") + handshakeReply(math.MaxInt32, 0, "PLAIN")
	for cut := range len(replies) {
		for _, muted := range []bool{false, true} {
			a := loggedInClient(t, sasl.ClientConfig{Mechanism: alice}, lifetime)
			require.Equal(t, requests, a.send(requests))
			a.deliver(replies[:cut])
			a.wait(lifetime * 9 / 10)
			a.muted = muted
			id := a.requireHandshake(a.send(work(5)))
			assert.Empty(t, a.deliver(replies[cut:]))
			assert.Equal(t, work(5), a.grant(id, lifetime))
			a.deliver(answer(5))
			if muted {
				assert.Equal(t, replies[:cut], a.received)
				a.muted = false
				assert.True(t, a.status().Input, "the socket cannot show what is staged")
			}
			a.deliver()
			require.Equal(t, replies+answer(5), a.received)
		}
	}
}

func TestARenewalSplitsNoRequest(t *testing.T) {
	leaktest.Check(t)
	for cut := 1; cut < len(work(1)); cut++ {
		a := loggedInClient(t, sasl.ClientConfig{Mechanism: alice}, lifetime)
		a.send(work(1)[:cut])
		a.wait(lifetime * 9 / 10)
		handshake, finished := strings.CutPrefix(a.send(work(1)[cut:]+work(2)), work(1)[cut:])
		require.True(t, finished)
		assert.Equal(t, work(2), a.grant(a.requireHandshake(handshake), lifetime))
	}
}

func TestARenewalAvoidsItsOwnIDOnceTheApplicationHasUsedIt(t *testing.T) {
	leaktest.Check(t)
	a := dueClient(t, alice)
	id := a.requireHandshake(a.send(work(0)))
	for range 20 {
		a.grant(id, lifetime)
		a.send(work(id))
		a.wait(lifetime)
		next := a.requireHandshake(a.send(work(0)))
		require.NotEqual(t, id, next)
		a.received = ""
		assert.Empty(t, a.deliver(handshakeReply(id, 0)))
		assert.Equal(t, handshakeReply(id, 0), a.received)
		id = next
	}
}

func TestASecondReplyToARenewalEndsTheLink(t *testing.T) {
	leaktest.Check(t)
	a := dueClient(t, alice)
	id := a.requireHandshake(a.send(work(1)))
	a.deliver(handshakeReply(id, 0))
	assert.Empty(t, a.deliver(tokenReply(id, "", 1000), tokenReply(id, "", 1000)))
	assert.ErrorIs(t, a.err, linkerr.Protocol)
	assert.Empty(t, a.received)
}

func TestAMutedLinkLimitsStagedRepliesAndRenewsOnceItIsRead(t *testing.T) {
	leaktest.Check(t)
	large := frame(i32(1), strings.Repeat("x", 4<<20))
	a := dueClient(t, alice)
	a.muted = true
	id := a.requireHandshake(a.send(work(2)))
	assert.Empty(t, a.deliver(large, handshakeReply(id, 0)))
	require.NoError(t, a.err)
	assert.LessOrEqual(t, len(large)-len(a.wire.in), saslsession.MaxStaged+64<<10)
	assert.GreaterOrEqual(t, a.status().Held, len(large)-len(a.wire.in), "a selector counts that memory")

	a.muted = false
	assert.Equal(t, tokenRequest(id, plainToken), a.deliver())
	assert.Equal(t, work(2), a.deliver(tokenReply(id, "", lifetime.Milliseconds())))
	assert.Equal(t, large, a.received)
}

// The two ends meet on a network that cuts the stream anywhere, and the server echoes.
func TestALinkThatIsNeverQuietLastsTenLifetimes(t *testing.T) {
	leaktest.Check(t)
	const short, steps = 3 * time.Second, 1000
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			client := &app{end: newEnd(t, sasl.Client(sasl.ClientConfig{Mechanism: alice}))}
			server := &app{end: newServer(t, sasl.ServerConfig{SessionLifetime: short})}
			var sent, upward, downward string
			pass := func(inFlight *string) (arrived string) {
				n := random.IntN(len(*inFlight) + 1)
				arrived, *inFlight = (*inFlight)[:n], (*inFlight)[n:]
				return arrived
			}
			for step := 0; step < steps || len(client.received) < len(sent); step++ {
				require.Less(t, step, 2*steps, "frames are missing")
				if step < steps && len(client.unsent) < 100 {
					next := request(3, 0, int(random.Uint32()), strings.Repeat("x", random.IntN(20)))
					sent, client.unsent = sent+next, client.unsent+next
				}
				client.now = epoch.Add(time.Duration(step) * short / (steps / 10))
				server.now, client.muted = client.now, random.IntN(3) == 0
				upward += client.deliver(pass(&downward))
				server.unsent, server.received = server.unsent+server.received, ""
				downward += server.deliver(pass(&upward))
				require.NoError(t, server.err)
				require.NoError(t, client.err)
			}
			assert.Equal(t, sent, client.received)
			assert.GreaterOrEqual(t, server.channel.Peer().SASL.Renewals, 10)
		})
	}
}
