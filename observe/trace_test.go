package observe_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/observe"
	"github.com/klink/klink/selector"
)

func lines(entries []entry) (all []string) {
	for _, e := range entries {
		all = append(all, e.String())
	}
	return all
}

func TestHooksAreCalledInOrder(t *testing.T) {
	onBoth(t, func(s *site) {
		s.clientConfig.Resolve = selector.SystemResolve
		c, _ := s.start()
		require.NoError(s, c.ask("1", 20))
		c.hangUp("1")
		c.hangUp("1")
		life := s.clientSaw.upTo(s, "closed")
		require.Equal(s,
			[]string{"opened", "done dns", "done tcp", "done tls", "done sasl", "ready", "closed"}, lines(life))
		assert.Empty(s, s.clientSaw.entries)
		var stages time.Duration
		for _, e := range life[1:5] {
			assert.Equal(s, "1", e.ID)
			stages += e.Duration
		}
		assert.Positive(s, life[3].Duration)
		assert.LessOrEqual(s, stages, life[5].Duration)
		assert.Greater(s, life[6].Duration, life[5].Duration)
		assert.Equal(s, []string{"opened", "done tcp", "done tls", "done sasl", "ready", "closed: closed"},
			lines(s.serverSaw.upTo(s, "closed")))
	})
}

func TestTheStageThatFailsIsReportedWithItsError(t *testing.T) {
	noAddress := func(context.Context, string) ([]netip.AddrPort, error) { return nil, nil }
	for want, spoil := range map[string]func(*site){
		"done dns: dns,closed: dns": func(s *site) {
			s.clientConfig.Resolve = noAddress
		},
		"done dns,done tcp,done tls: name-mismatch,closed: name-mismatch": func(s *site) {
			s.clientConfig.TLS.ServerName = "other.test"
		},
		"done dns,done tcp,done tls,done sasl: bad-credentials,closed: bad-credentials": func(s *site) {
			s.clientConfig.SASL = plain.New("alice", "wrong")
		},
	} {
		onBoth(t, func(s *site) {
			s.clientConfig.Resolve = selector.SystemResolve
			spoil(s)
			c, _ := s.start()
			require.Error(s, c.ask("1", 20))
			assert.Equal(s, "opened,"+want, strings.Join(lines(s.clientSaw.upTo(s, "closed")), ","))
		})
	}
}

func TestADialThatItsCallerCancelsIsNoFailure(t *testing.T) {
	dialer, err := klink.NewDialer(klink.Config{})
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	dialer.Base = func(context.Context, string, string) (net.Conn, error) { cancel(); return nil, ctx.Err() }
	_, err = dialer.DialContext(ctx, "tcp", "broker.test:9093")
	require.Error(t, err)
	assert.EqualValues(t, 1, dialer.Stats().Closed)
	assert.Empty(t, dialer.Stats().Failures)
}

// notebook is a log that any goroutine may write.
type notebook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (n *notebook) Write(p []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.text.Write(p)
}

func (n *notebook) String() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.text.String()
}

func (n *notebook) logger(level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(n, &slog.HandlerOptions{Level: level}))
}

func TestTheLogWarnsOfFailuresAloneAndHasNoSecret(t *testing.T) {
	onBoth(t, func(s *site) {
		var warnings, everything notebook
		s.clientConfig.Logger = warnings.logger(slog.LevelWarn)
		s.serverConfig.Logger = everything.logger(slog.LevelDebug)
		c, _ := s.start()
		require.NoError(s, c.ask("1", 20))
		require.Error(s, c.ask("1", 4), "the server closes the link")
		assert.Equal(s, "closed: closed", s.clientSaw.next(s, "closed").String())
		assert.Empty(s, warnings.String())
		s.serverSaw.next(s, "closed")

		s.clientConfig.SASL = plain.New("alice", password+"-not")
		require.Error(s, s.newClient().ask("1", 20))
		s.serverSaw.next(s, "closed")
		assert.Regexp(s,
			`^time=\S+ level=WARN msg="link failed" link=1 addr=127\S+ duration=\S+ `+
				`stage=sasl cause=bad-credentials error=".*"\n$`, warnings.String())
		for _, want := range []string{`DEBUG msg="link opened" link=in/1`, "stage=tls", `DEBUG msg="link ready"`,
			`DEBUG msg="link closed"`, `WARN msg="link failed" link=in/2`} {
			assert.Contains(s, everything.String(), want)
		}
		assert.NotContains(s, warnings.String()+everything.String(), password)
	})
}

func TestWithoutALoggerNothingIsLogged(t *testing.T) {
	var log notebook
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(log.logger(slog.LevelDebug))
	onBoth(t, func(s *site) {
		s.clientConfig.TLS.ServerName = "other.test"
		c, _ := s.start()
		require.ErrorIs(s, c.ask("1", 20), linkerr.NameMismatch)
	})
	assert.Empty(t, log.String())
}

type panicking struct{}

func (panicking) Write([]byte) (int, error) { panic(password) }

func TestAPanicInAHookOrInTheLogHarmsNoLink(t *testing.T) {
	onBoth(t, func(s *site) {
		var log notebook
		hook := func(observe.Event) { panic(fmt.Errorf("%s", password)) }
		s.clientConfig.Trace = observe.Trace{Opened: hook, Ready: hook, Closed: hook}
		s.clientConfig.Logger = log.logger(slog.LevelWarn)
		s.serverConfig.Logger = slog.New(slog.NewTextHandler(panicking{}, &slog.HandlerOptions{Level: slog.LevelDebug}))
		c, server := s.start()
		require.NoError(s, c.ask("1", 20))
		c.hangUp("1")
		assert.EqualValues(s, 3, c.Stats().HookPanics)
		assert.Equal(s, 3, strings.Count(log.String(), `level=ERROR msg="hook panicked"`))
		assert.NotContains(s, log.String(), password)
		assert.Positive(s, server.Stats().HookPanics)
	})
}

func TestAHookMayAskForStats(t *testing.T) {
	onBoth(t, func(s *site) {
		var c client
		var ready, listed int
		s.clientConfig.Trace.Ready = func(observe.Event) { ready, listed = c.Stats().ReadyLinks, len(c.LinkStats()) }
		c, _ = s.start()
		require.NoError(s, c.ask("1", 20))
		assert.Equal(s, [2]int{1, 1}, [2]int{ready, listed})
	})
}
