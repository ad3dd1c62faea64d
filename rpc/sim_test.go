package rpc_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/internal/kafkawire"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/rpc"
	"github.com/klink/klink/transport"
)

var seeds = flag.Int("sim.seeds", 24, "how many seeds the simulation runs")

// fault is what the broker does with a request. A request names its own fault in its token.
type fault string

const (
	none      fault = "none"
	delay     fault = "delay"
	hangUp    fault = "hang up"
	stall     fault = "stall"
	wrongID   fault = "wrong id"
	truncated fault = "truncated"
)

const simCallers, simCalls, simTimeout = 8, 30, 40 * time.Millisecond

// simulation is callers that share a client, and a broker that notes each request. The seed fixes the settings, and
// each caller's requests, faults and cancellations. The scheduler chooses how they interleave.
type simulation struct {
	*testing.T
	seed    uint64
	client  *rpc.Client
	addr    string
	faulty  bool
	closeAt int64 // The caller that starts this call closes the client first.
	started atomic.Int64

	mu       sync.Mutex
	arrivals map[string]int
	outcomes map[string]error
}

func TestSimulation(t *testing.T) {
	seen := map[string]int{}
	ran := 0
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			ran++
			for _, err := range simulate(t, seed) {
				seen[classOf(err)]++
			}
		})
	}
	t.Log(seen)
	if ran >= 24 {
		for _, class := range []string{
			"ok", "sent: closed", "sent: timeout", "sent: protocol", "sent: cancelled",
			"not sent: cancelled", "not sent: Close",
		} {
			assert.Positive(t, seen[class], "no call ended as %q", class)
		}
	}
}

func classOf(err error) string {
	prefix := "sent: "
	if errors.Is(err, rpc.ErrNotSent) {
		prefix = "not sent: "
	}
	failure, ofLink := errors.AsType[*linkerr.Error](err)
	switch {
	case err == nil:
		return "ok"
	case errors.Is(err, context.DeadlineExceeded):
		return prefix + "cancelled"
	case errors.Is(err, rpc.ErrClosed):
		return prefix + "Close"
	case ofLink:
		return prefix + string(failure.Cause)
	default:
		return "unexplained"
	}
}

func simulate(t *testing.T, seed uint64) map[string]error {
	leaktest.Check(t)
	random := rand.New(rand.NewPCG(seed, 0))
	s := &simulation{
		T: t, seed: seed, faulty: seed%3 != 0, closeAt: random.Int64N(2 * simCallers * simCalls),
		arrivals: map[string]int{}, outcomes: map[string]error{},
	}
	options := klinktest.Options{
		Protocol: []klinktest.Protocol{
			klinktest.Plaintext, klinktest.SSL, klinktest.SASLPlaintext, klinktest.SASLSSL,
		}[seed%4],
		APIVersions: []transport.APIVersion{
			{Key: int16(kmsg.Produce), Min: 3, Max: 3 + int16(random.IntN(10))},
			{Key: int16(kmsg.FindCoordinator), Max: int16(random.IntN(6))},
		},
		Handler: s.handle,
	}
	server := startServer(t, options)
	config, timeout := server.Config(), testTimeout
	config.ReconnectBackoff, config.MaxReconnectBackoff = time.Millisecond, 4*time.Millisecond
	config.IdleTimeout = []time.Duration{time.Millisecond, testTimeout}[random.IntN(2)]
	if s.faulty {
		timeout, config.CloseTimeout = simTimeout, simTimeout
	}
	s.client = newClient(t, config, rpc.WithRequestTimeout(timeout), rpc.WithMaxInFlight(1<<random.IntN(5)))
	s.addr = server.Addr()

	var callers sync.WaitGroup
	for caller := range simCallers {
		callers.Go(func() { s.runCaller(caller) })
	}
	callers.Wait()
	require.NoError(t, s.client.Close())
	if !s.faulty {
		require.Eventually(t, s.allHaveArrived, testTimeout, time.Millisecond, "a request that succeeded was lost")
	}
	require.NoError(t, server.Close())
	s.judge()
	return s.outcomes
}

func (s *simulation) runCaller(caller int) {
	random := rand.New(rand.NewPCG(s.seed, uint64(caller)+1))
	for i := range simCalls {
		f, timeout := none, testTimeout
		switch n := random.IntN(100); {
		case n < 10:
			f = delay
		case n < 14 && s.faulty:
			f = []fault{hangUp, stall, wrongID, truncated}[n-10]
		}
		if random.IntN(5) == 0 {
			timeout = time.Duration(random.Int64N(int64(3 * time.Millisecond)))
		}
		token := fmt.Sprintf("%s/%d/%d/%s", f, caller, i, strings.Repeat(".", random.IntN(1<<random.IntN(15))))
		var request kmsg.Request = ask(token)
		if random.IntN(4) == 0 {
			request = tell(token)
		}
		if s.started.Add(1) == s.closeAt {
			assert.NoError(s, s.client.Close())
		}
		ctx, cancel := context.WithTimeout(s.Context(), timeout)
		response, err := s.client.Broker(s.addr).Request(ctx, request)
		assert.False(s, timeout == testTimeout && ctx.Err() != nil, "%.20s hung", token)
		cancel()
		if echo, ok := response.(*kmsg.FindCoordinatorResponse); ok {
			assert.Equal(s, token, echo.Host, "a call got the reply to another")
			assert.Contains(s, []fault{none, delay}, f, "a call succeeded without its reply")
		}
		s.mu.Lock()
		s.outcomes[token] = err
		s.mu.Unlock()
	}
}

func (s *simulation) handle(ctx context.Context, frame klinktest.Request) ([]byte, error) {
	request, err := decode(frame.Payload)
	if !assert.NoError(s, err) {
		return nil, err
	}
	s.mu.Lock()
	s.arrivals[request.token()]++
	s.mu.Unlock()
	reply := request.echo()[framing.HeaderSize:]
	switch f, _, _ := strings.Cut(request.token(), "/"); fault(f) {
	case delay:
		time.Sleep(time.Millisecond)
	case hangUp:
		return nil, errors.New("a fault")
	case stall:
		<-ctx.Done()
	case wrongID:
		reply[0] ^= 0x40
		return reply, nil
	case truncated:
		return reply[:6], nil
	}
	if kind, _, _ := kafkawire.Classify(frame.Payload); kind == kafkawire.Unanswered {
		return nil, nil
	}
	return reply, nil
}

func (s *simulation) allHaveArrived() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for token, err := range s.outcomes {
		if err == nil && s.arrivals[token] == 0 {
			return false
		}
	}
	return true
}

func (s *simulation) judge() {
	assert.Len(s, s.outcomes, simCallers*simCalls)
	for token, err := range s.outcomes {
		assert.LessOrEqual(s, s.arrivals[token], 1, "%.20s was sent twice", token)
		assert.NotEqual(s, "unexplained", classOf(err), "%v", err)
		if errors.Is(err, rpc.ErrNotSent) {
			assert.Zero(s, s.arrivals[token], "%.20s arrived after: %v", token, err)
		}
		if !s.faulty {
			assert.NotErrorAs(s, err, new(*linkerr.Error), "a link failed without a fault")
		}
	}
	assert.Empty(s, s.client.LinkStats())
}
