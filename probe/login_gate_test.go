package probe_test

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/probe"
)

// counted counts logins, and fails the first with firstErr unless that is nil.
type counted struct {
	authenticator.Mechanism
	starts   atomic.Int32
	firstErr error
}

func (c *counted) Start(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
	if c.starts.Add(1) == 1 && c.firstErr != nil {
		return nil, c.firstErr
	}
	return c.Mechanism.Start(ctx, link)
}

func (*counted) Advice() string { return "the mechanism's own advice" }

// fiveServers returns settings with five bootstrap servers, which all lead to server.
func fiveServers(t *testing.T, server *klinktest.Server, mechanism authenticator.Mechanism) klink.Config {
	config := server.Config()
	config.SASL = mechanism
	for range 4 {
		addr, _ := port(t, func(conn net.Conn) { relay(conn, server.Addr(), io.Discard) })
		config.Brokers = append([]string{addr}, config.Brokers...)
	}
	return config
}

func TestARefusedLoginIsNotRepeated(t *testing.T) {
	leaktest.Check(t)
	server := start(t, klinktest.Options{})
	for cause, mechanism := range map[linkerr.Cause]*counted{
		linkerr.BadCredentials:         {Mechanism: plain.New("user", "wrong")},
		linkerr.CredentialsUnavailable: {Mechanism: plain.New(server.Credentials()), firstErr: errors.New("no token")},
	} {
		report := failing(t, fiveServers(t, server, mechanism), probe.Options{}, cause)
		assert.EqualValues(t, 1, mechanism.starts.Load())
		assert.NotContains(t, report.Err().Error(), "not tried")
		for _, link := range report.Links {
			assert.Equal(t, link.Addr, link.Failure.Addr)
			assert.True(t, link.Peer.TLS.HandshakeComplete)
			if link.Failure != report.Failure {
				assert.ErrorContains(t, link.Failure, "not tried, since it failed at "+report.Failure.Addr)
			}
		}
		if cause == linkerr.BadCredentials {
			assert.Contains(t, report.Failure.Hint, mechanism.Advice())
		}
	}
}

func TestTheNextLinkLogsInIfALoginEndsWithoutAnAnswer(t *testing.T) {
	leaktest.Check(t)
	server := start(t, klinktest.Options{})
	mechanism := &counted{Mechanism: plain.New(server.Credentials()), firstErr: linkerr.New(linkerr.Closed, nil)}
	working := 0
	for _, link := range failing(t, fiveServers(t, server, mechanism), probe.Options{}, linkerr.Closed).Links {
		if link.Failure == nil {
			working++
		}
	}
	assert.Equal(t, 4, working)
}

func TestALoginThatIsNeverAnsweredIsNotRepeatedEither(t *testing.T) {
	leaktest.Check(t)
	mechanism := &counted{Mechanism: plain.New("user", "password")}
	config := klink.Config{SASL: mechanism, AllowCleartext: true}
	for range 3 {
		addr, _ := port(t, fakeBroker{mechanisms: []string{"PLAIN"}}.serve)
		config.Brokers = append(config.Brokers, addr)
	}
	report := failing(t, config, brief, linkerr.Timeout)
	assert.EqualValues(t, 1, mechanism.starts.Load())
	assert.ErrorContains(t, report.Err(), "sasl: timeout: no answer")
}
