package sasl_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/sasl"
)

func clientFor(t *testing.T, granted time.Duration) *app {
	leaktest.Check(t)
	return loggedInClient(t, sasl.ClientConfig{Mechanism: alice}, granted)
}

func TestRecordsBehindALongPollWaitForTheNextSession(t *testing.T) {
	for _, muted := range []bool{false, true} {
		a := clientFor(t, 20*time.Second)
		a.muted = muted
		a.wait(11500 * time.Millisecond)
		poll, records := fetch(1, 10*time.Second), strings.Repeat(produce(2, 0), 5)
		require.Equal(t, poll, a.send(poll+records))
		id := a.requireHandshake(a.wait(3500 * time.Millisecond))
		assert.Empty(t, a.wait(6500*time.Millisecond)+a.deliver(answer(1)))
		assert.Equal(t, records, a.grant(id, 20*time.Second))
	}
}

func TestAShortSessionHasOneRequestUnansweredAtATime(t *testing.T) {
	requests := fetch(1, 0) + produce(2, 0) + produce(3, 0) + produce(4, -1) + produce(5, 1)
	for cut := range len(requests) {
		a := clientFor(t, lifetime)
		require.Equal(t, fetch(1, 0), a.send(requests[:cut])+a.send(requests[cut:]))
		require.Empty(t, a.deliver(answer(1)[:9]), "the broker may still be writing that reply")
		require.Equal(t, produce(2, 0)+produce(3, 0)+produce(4, -1), a.deliver(answer(1)[9:]))
		require.Equal(t, produce(5, 1), a.deliver(answer(4)))
		require.Equal(t, answer(1)+answer(4), a.received)
	}
}

func TestASessionOfFiveMinutesPipelinesUntilItIsRenewed(t *testing.T) {
	a := clientFor(t, 5*time.Minute)
	five := fetch(1, time.Second/2) + strings.Repeat(produce(2, -1), 4)
	for {
		written := a.send(five)
		if written != five {
			require.Equal(t, five, a.grant(a.requireHandshake(written), 5*time.Minute))
			return
		}
		a.deliver(strings.Repeat(answer(1), 5))
		a.wait(time.Second)
	}
}

func TestALongSessionHoldsARequestOnlyBehindOneThatMayOutlastIt(t *testing.T) {
	for name, test := range map[string]struct {
		ahead string
		held  bool
	}{
		"a fetch of ten minutes":   {fetch(1, 10*time.Minute), false},
		"a fetch of an hour":       {fetch(1, time.Hour), true},
		"fetches that add up":      {fetch(1, 30*time.Minute) + fetch(2, 30*time.Minute), true},
		"a wait for the rebalance": {encode(1, &kmsg.JoinGroupRequest{}), true},
	} {
		a := clientFor(t, time.Hour)
		require.Equal(t, test.ahead, a.send(test.ahead), name)
		assert.Equal(t, test.held, a.send(produce(3, 0)) == "", name)
	}
}

func TestRecordsWithoutAcksGoNoFasterThanTheBrokerReadsThem(t *testing.T) {
	const session = 10 * time.Second
	record := produce(1, 0)
	for _, pace := range []time.Duration{10 * time.Microsecond, 5 * time.Millisecond, 45 * time.Millisecond} {
		a := clientFor(t, session)
		expiry, renewedAt, confirmations := epoch.Add(session), time.Time{}, 0
		for written := a.send(strings.Repeat(record, 2500)); ; confirmations++ {
			records := strings.Count(written, record)
			a.now = a.now.Add(time.Duration(records) * pace)
			require.True(t, a.now.Before(expiry), "at %v for each", pace)
			if a.unsent == "" {
				break
			}
			if id := a.requireHandshake(written[records*len(record):]); a.now.Sub(renewedAt) < time.Second {
				written = a.deliver(handshakeReply(id, 34))
			} else {
				expiry, renewedAt, written = a.now.Add(session), a.now, a.grant(id, session)
			}
		}
		assert.LessOrEqual(t, confirmations, 2+int(a.now.Sub(epoch)/(session/4)), "at %v for each", pace)
	}
}

func TestAQuickBrokerConfirmsRecordsByRefusingARenewalAsTooSoon(t *testing.T) {
	a := clientFor(t, 2*time.Second)
	record := produce(1, 0)
	handshake, found := strings.CutPrefix(a.send(strings.Repeat(record, 30+2*1500+1)), strings.Repeat(record, 30))
	require.True(t, found)
	written := a.grant(a.requireHandshake(handshake), 2*time.Second)
	for range 2 {
		handshake, found = strings.CutPrefix(written, strings.Repeat(record, 1500))
		require.True(t, found)
		written = a.deliver(handshakeReply(a.requireHandshake(handshake), 34))
	}
	assert.Equal(t, record, written)
}

func TestAPeerThatAnswersUnlikeKafkaIsNotWaitedFor(t *testing.T) {
	three := fetch(2, 0) + fetch(3, 0) + fetch(4, 0)

	silent := clientFor(t, lifetime)
	silent.send(fetch(1, 0) + three)
	assert.Equal(t, three, silent.grant(silent.requireHandshake(silent.wait(lifetime*9/10)), lifetime))

	echo := clientFor(t, lifetime)
	echo.send(produce(1, 0))
	echo.deliver(answer(1))
	assert.Equal(t, three, echo.send(three))
}

func TestARequestIsNotFinishedAfterTheEndOfItsSession(t *testing.T) {
	for _, acks := range []int16{0, -1} {
		for cut := 1; cut < len(produce(2, acks)); cut++ {
			a := clientFor(t, time.Hour)
			a.send(fetch(1, 0) + produce(2, acks)[:cut])
			a.now = a.now.Add(time.Hour)
			require.Empty(t, a.send(produce(2, acks)[cut:]))
			require.NoError(t, a.err, "the reply to the fetch is still to come")
			require.Empty(t, a.deliver(answer(1)))
			a.requireEnded(linkerr.SessionExpired, true)
			require.Equal(t, answer(1), a.received)
		}
	}
}

func TestARequestThatTheLayerBelowFlushesTooLateDoesNotCountAsSent(t *testing.T) {
	for elapsed, want := range map[time.Duration]bool{lifetime / 2: true, lifetime: false} {
		a := clientFor(t, lifetime)
		a.wire.holdsOutput = true
		a.send(produce(1, 0))
		a.wire.holdsOutput = false
		a.wait(elapsed)
		assert.Equal(t, want, a.channel.Ready() && !a.channel.Status(transport.Write).Output)
		a.wait(time.Hour)
		assert.Equal(t, want, a.err == nil, "a link that has flushed may idle")
	}
}
