package observe_test

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/observe"
)

type failures = map[linkerr.Cause]uint64

func TestTrafficAndGaugesTrackEachLink(t *testing.T) {
	onBoth(t, func(s *site) {
		s.clientConfig.TLS.MaxVersion = tls.VersionTLS12
		s.clientConfig.TLS.CipherSuites = []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384}
		cipher := observe.Cipher{Version: "TLS 1.2", Suite: "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"}
		c, server := s.start()
		began := time.Now()
		require.NoError(s, errors.Join(c.ask("1", 100_000), c.ask("1", 20), c.ask("2", 300)))

		links := c.LinkStats()
		require.Len(s, links, 2)
		assert.Greater(s, links[0].Age, links[1].Age)
		assert.LessOrEqual(s, links[0].Age, time.Since(began))
		assert.Equal(s, []observe.LinkStats{
			{ID: "1", Addr: s.addr, Ready: true, Age: links[0].Age, Cipher: cipher, Traffic: observe.Traffic{
				FramesSent: 2, BytesSent: 100_020, LargestSent: 100_000, FramesReceived: 2,
				BytesReceived: 2 * replySize,
			}},
			{ID: "2", Addr: s.addr, Ready: true, Age: links[1].Age, Cipher: cipher, Traffic: observe.Traffic{
				FramesSent: 1, BytesSent: 300, LargestSent: 300, FramesReceived: 1, BytesReceived: replySize,
			}},
		}, links)

		before := c.Stats()
		c.hangUp("1")
		after := c.Stats()
		assert.Equal(s, s.dialing, after.Loop == observe.Loop{})
		assert.Equal(s, observe.Stats{
			Traffic: observe.Traffic{
				FramesSent: 3, BytesSent: 100_320, LargestSent: 100_000, FramesReceived: 3,
				BytesReceived: 3 * replySize,
			},
			Links: 1, ReadyLinks: 1, Opened: 2, Closed: 1, Logins: 2, Failures: failures{},
			Ciphers: map[observe.Cipher]int{cipher: 1}, Clients: map[observe.Software]int{}, Loop: after.Loop,
			BrokerFailures: map[string]uint64{s.addr: 0}, SetupTimes: before.SetupTimes,
			BrokerCertificate: before.BrokerCertificate,
		}, after)
		assert.Equal(s, 2, before.Ciphers[cipher], "a snapshot does not change")
		assert.Len(s, c.LinkStats(), 1)

		c.hangUp("2")
		s.serverSaw.next(s, "closed")
		s.serverSaw.next(s, "closed")
		served := server.Stats()
		assert.Equal(s, failures{linkerr.Closed: 2}, served.Failures)
		assert.EqualValues(s, 100_320, served.BytesReceived)
		assert.Empty(s, served.Ciphers)
	})
}

func TestFailuresCountByCauseAndOnlyRefusalsAsFailedLogins(t *testing.T) {
	for cause, test := range map[linkerr.Cause]struct {
		spoil                func(*site)
		logins, failedLogins uint64
	}{
		linkerr.BadCredentials: {func(s *site) { s.clientConfig.SASL = plain.New("alice", "wrong") }, 0, 1},
		linkerr.NameMismatch:   {func(s *site) { s.clientConfig.TLS.ServerName = "other.test" }, 0, 1},
		linkerr.ClientCertRequired: {func(s *site) {
			s.clientConfig.SASL, s.serverConfig.SASL = nil, nil
			s.serverConfig.TLS.ClientAuth = tls.RequireAndVerifyClientCert
		}, 1, 1},
	} {
		onBoth(t, func(s *site) {
			test.spoil(s)
			c, server := s.start()
			require.ErrorIs(s, c.ask("1", 20), cause)
			stats := c.Stats()
			assert.Equal(s, failures{cause: 1}, stats.Failures)
			assert.Equal(s, [2]uint64{test.logins, test.failedLogins},
				[2]uint64{stats.Logins, stats.FailedLogins}, cause)
			assert.Zero(s, stats.Links+stats.ReadyLinks)
			s.serverSaw.next(s, "closed")
			assert.EqualValues(s, 1, server.Stats().FailedLogins, cause)
		})
	}
}

func TestAPortCheckIsNoFailedLoginAndPlaintextNoLogin(t *testing.T) {
	onBoth(t, func(s *site) {
		c, server := s.start()
		require.NoError(s, c.ask("1", 20))
		check, err := net.Dial("tcp", s.addr)
		require.NoError(s, err)
		s.serverSaw.next(s, "ready")
		s.serverSaw.next(s, "opened")
		stats := server.Stats()
		assert.Equal(s, [2]int{2, 1}, [2]int{stats.Links, stats.ReadyLinks})
		assert.False(s, server.LinkStats()[1].Ready)
		check.Close()
		assert.Equal(s, linkerr.StageTLS, s.serverSaw.next(s, "closed").Err.Stage)
		assert.Zero(s, server.Stats().FailedLogins)

		s.clientConfig, s.serverConfig = klink.Config{}, klink.ServerConfig{}
		c, _ = s.start()
		require.NoError(s, c.ask("1", 20))
		assert.Zero(s, c.Stats().Logins)
	})
}

// renewing has the first request after the login wait for a renewal, whose password comes from second.
func (s *site) renewing(second func() (string, error)) (client, source) {
	var asked atomic.Int32
	s.clientConfig.SASL = plain.From(func(context.Context) (string, string, error) {
		if asked.Add(1) == 1 {
			return "alice", password, nil
		}
		password, err := second()
		return "alice", password, err
	})
	s.clientConfig.RenewAfter, s.serverConfig.SessionLifetime = time.Nanosecond, time.Hour
	return s.start()
}

// askUntilRenewal allows for the request that a selector sends in the instant of its login.
func (s *site) askUntilRenewal(c client) (err error) {
	for stats := c.Stats(); err == nil && stats.Renewals+stats.FailedRenewals == 0; stats = c.Stats() {
		require.Less(s, stats.FramesSent, uint64(3), "no renewal is counted")
		err = c.ask("1", 20)
	}
	return err
}

func TestARenewalCountsAtBothEndsAndIsNoTraffic(t *testing.T) {
	onBoth(t, func(s *site) {
		c, server := s.renewing(func() (string, error) { return password, nil })
		require.NoError(s, s.askUntilRenewal(c))
		for end, saw := range map[source]*journal{c: s.clientSaw, server: s.serverSaw} {
			renewal, stats := saw.next(s, "renewed"), end.Stats()
			assert.Nil(s, renewal.Err)
			assert.Positive(s, renewal.Duration)
			assert.Equal(s, [3]uint64{1, 1, 0}, [3]uint64{stats.Logins, stats.Renewals, stats.FailedRenewals})
			assert.Equal(s, [2]time.Duration{renewal.Duration, renewal.Duration}, [2]time.Duration{
				stats.RenewalTime, stats.LongestRenewal,
			})
			assert.EqualValues(s, 1, end.LinkStats()[0].Renewals)
		}
		stats := c.Stats()
		assert.Equal(s, [2]uint64{20 * stats.FramesSent, replySize * stats.FramesSent},
			[2]uint64{stats.BytesSent, stats.BytesReceived})
	})
}

func TestARefusedRenewalCountsAtBothEndsAndIsNoFailedLogin(t *testing.T) {
	onBoth(t, func(s *site) {
		c, server := s.renewing(func() (string, error) { return "wrong", nil })
		require.ErrorIs(s, s.askUntilRenewal(c), linkerr.BadCredentials)
		for end, saw := range map[source]*journal{c: s.clientSaw, server: s.serverSaw} {
			saw.next(s, "ready")
			assert.Equal(s, []string{"renewed: bad-credentials", "closed: bad-credentials"},
				lines(saw.upTo(s, "closed")))
			stats := end.Stats()
			assert.Equal(s, [3]uint64{0, 1, 0}, [3]uint64{stats.Renewals, stats.FailedRenewals, stats.FailedLogins})
		}
	})
}

func TestARenewalWithoutCredentialsShowsWhileTheSessionLasts(t *testing.T) {
	onBoth(t, func(s *site) {
		c, _ := s.renewing(func() (string, error) { return "", errors.New("the vault is sealed") })
		require.NoError(s, s.askUntilRenewal(c))
		assert.ErrorIs(s, s.clientSaw.next(s, "renewed").Err, linkerr.CredentialsUnavailable)
		link := c.LinkStats()[0]
		assert.Zero(s, link.Renewals)
		assert.Positive(s, link.FailedRenewals)
	})
}

// This test is for the race detector.
func TestAnyGoroutineMayReadStatsWhileLinksWork(t *testing.T) {
	onBoth(t, func(s *site) {
		c, server := s.start()
		worked := make(chan error, 1)
		go func() {
			var err error
			for range 20 {
				err = errors.Join(err, c.ask("1", 20))
			}
			c.hangUp("1")
			worked <- err
		}()
		for len(worked) == 0 {
			for _, end := range []source{c, server} {
				clear(end.Stats().Ciphers)
				assert.LessOrEqual(s, len(end.LinkStats()), 1)
			}
			time.Sleep(100 * time.Microsecond)
		}
		assert.NoError(s, <-worked)
	})
}

func TestTheZeroDialerHasNoCounts(t *testing.T) {
	assert.Zero(t, new(klink.Dialer).Stats())
	assert.Empty(t, new(klink.Dialer).LinkStats())
}
